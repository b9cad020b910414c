/* The commands of tokpace-engine, each in a file of its own, and the helpers that they share. */
#pragma once

#include <stdint.h>

#include "common/cli/program.h"
#include "common/net/socket.h"

extern const Command GENERATE_COMMAND, WORKER_COMMAND, SERVE_COMMAND, RPC_COMMAND, CONVERT_COMMAND,
    PERPLEXITY_COMMAND, TOKENIZE_COMMAND, CHECK_COMMAND, PROBE_COMMAND;

/* The --format option. A NULL `name` means text. */
#define FORMAT_NAMES "text|json"
#define FORMAT_HELP "the form of the results (text)"
bool parse_format(const char *name, bool *json, Error *err);

/* Reads the text that --prompt or --file gives; exactly one must be set. "-" is standard input. */
bool read_input(const char *prompt, const char *file, Buf *text, Error *err);

/* The options of a server: where it listens, and the API key that clients must send. */
typedef struct {
    const char *host, *key;
    int64_t port;
} ListenOptions;

extern const Option LISTEN_OPTIONS[];

/* Binds the address, which must be a loopback address unless there is an API key. Sets `*key` to that key, or
 * to NULL. */
bool bind_listener(const ListenOptions *options, Listener *listener, const char **key, Error *err);
/* Starts to listen, and prints "listening on ADDRESS". After this call, a signal makes the server shut down
 * cleanly. */
bool announce_listener(const Listener *listener, const char *scheme, Error *err);
