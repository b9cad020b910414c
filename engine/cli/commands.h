/* The commands of tokpace-engine, one to a file. */
#pragma once

#include <stdint.h>

#include "common/cli/program.h"
#include "common/net/socket.h"

extern const Command GENERATE_COMMAND, WORKER_COMMAND, SERVE_COMMAND, RPC_COMMAND, CONVERT_COMMAND,
    PERPLEXITY_COMMAND, TOKENIZE_COMMAND, CHECK_COMMAND, PROBE_COMMAND;

/* The help of the --format option, and its reading. NULL is text. */
#define FORMAT_NAMES "text|json"
#define FORMAT_HELP "the form of the results (text)"
bool parse_format(const char *name, bool *json, Error *err);

/* Reads the text that --prompt or --file gives; exactly one must be set. "-" is standard input. */
bool read_input(const char *prompt, const char *file, Buf *text, Error *err);

/* Where a server listens, and the key that it asks for. */
typedef struct {
    const char *host, *key;
    int64_t port;
} ListenOptions;

extern const Option LISTEN_OPTIONS[];

/* Binds the address, which must be loopback unless there is a key. Sets `*key`, to NULL if there is none. */
bool bind_listener(const ListenOptions *options, Listener *listener, const char **key, Error *err);
/* Starts to listen, and prints "listening on ADDRESS". From here on a signal ends the server in good order.
 */
bool announce_listener(const Listener *listener, const char *scheme, Error *err);
