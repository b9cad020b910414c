/* Builds the command line of a local rpc worker, and reads the address that the worker prints. */
#include "engine/rpc/local_worker.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "common/os/clock.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

bool local_worker_start(Child *child, const char *model_path, const char *backend,
                        const BackendConfig *config, Error *err) {
    char *self = host_program_path();
    Buf command = {0};
    buf_puts(&command, "exec ");
    shell_quote(&command, self ? self : "tokpace-engine");
    buf_printf(&command,
               " rpc --port 0 --idle 1000000000 --backend %s --layers %zu:%zu --context %zu --batch %zu "
               "--slots %zu --threads %zu --model ",
               backend, config->layers.first, config->layers.end, config->context, config->batch,
               config->sequences, config->threads);
    shell_quote(&command, model_path);
    shell_add_option(&command, "isa", config->isa);
    shell_add_option(&command, "kv-type", config->kv_type);
    bool ok = child_start(child,
                          &(ChildSpec){.command = command.data, .log_fd = STDERR_FILENO, .piped = true}, err);
    buf_release(&command);
    free(self);
    return ok;
}

char *local_worker_address(const Child *child, Error *err) {
    char line[200] = "";
    for (size_t length = 0; !strchr(line, '\n') && length < sizeof line - 1;) {
        poll(&(struct pollfd){child->output_fd, POLLIN, 0}, 1, -1);
        ssize_t size = read(child->output_fd, line + length, sizeof line - 1 - length);
        if (size == 0 || (size < 0 && errno != EAGAIN && errno != EINTR))
            break;
        length += size < 0 ? 0 : (size_t)size;
    }
    const char *address = text_after(line, LISTENING);
    if (address)
        return xstrndup(address, strcspn(address, "\n"));
    Buf how = {0};
    error_set(err, "an rpc worker %s before it listened",
              child_ended(child, NS_PER_S, &how) ? how.data : "failed");
    buf_release(&how);
    return NULL;
}
