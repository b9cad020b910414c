/* The listening socket and its options, which the `serve` and `rpc` commands share. */
#include <string.h>
#include <unistd.h>

#include "common/os/interrupt.h"
#include "common/terminal/output.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "engine/cli/commands.h"
#include "engine/rpc/local_worker.h"

const Option LISTEN_OPTIONS[] = {
    {"host", "ADDRESS", OPTION_TEXT, offsetof(ListenOptions, host),
     "where to listen (" LOOPBACK "); any other machine needs a key", 0, 0},
    {"port", "N", OPTION_INTEGER, offsetof(ListenOptions, port), "0 takes a free one", 0, 65535},
    {"api_key", "KEY", OPTION_TEXT, offsetof(ListenOptions, key),
     "what clients must know; $" API_KEY_VARIABLE " keeps it out of 'ps'", 0, 0},
    {0},
};

bool bind_listener(const ListenOptions *options, Listener *listener, const char **key, Error *err) {
    *key = options->key ? options->key : secrets_from_environment(API_KEY_VARIABLE);
    if (!listener_bind(listener, options->host ? options->host : LOOPBACK, (unsigned)options->port, err))
        return false;
    if (listener->loopback || *key)
        return true;
    close(listener->fd);
    return FAIL(err, "other machines could reach %s, so it needs a key: set " API_KEY_VARIABLE,
                listener->address);
}

bool announce_listener(const Listener *listener, const char *scheme, Error *err) {
    if (!listener_begin(listener, err))
        return false;
    interrupt_catch();
    char *line = xprintf(LISTENING "%s%s\n", scheme, listener->address);
    output_write(line, strlen(line));
    free(line);
    return true;
}
