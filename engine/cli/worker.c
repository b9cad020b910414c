#include <errno.h>
#include <unistd.h>

#include "common/terminal/output.h"
#include "engine/cli/commands.h"
#include "engine/serve/driver.h"

static void serve(Driver *driver) {
    char piece[1 << 16];
    driver_greet(driver);
    for (ssize_t size; output_is_open() && (size = read(STDIN_FILENO, piece, sizeof piece)) != 0;) {
        if (size < 0 && errno != EINTR)
            break;
        driver_feed(driver, piece, size < 0 ? 0 : (size_t)size);
    }
    /* The last line may lack its end. */
    driver_feed(driver, "\n", 1);
}

static int run(Call *call) {
    Engine engine;
    Driver driver = {&engine, .write = output_write};
    bool ok = engine_open(&engine, call->options, &PROGRESS_STDERR, &call->error);
    if (ok)
        serve(&driver);
    else
        driver_send_error(&driver, &call->error);
    driver_release(&driver);
    engine_close(&engine);
    return status_of(ok);
}

const Command WORKER_COMMAND = {
    .name = "worker",
    .summary = "answer requests in the driver protocol",
    .description = "Speaks tokpace's driver protocol on standard input and output, until the input ends.\n"
                   "Each answer splits its time into tokenise, prompt, decode and sample.",
    .example = "  echo '{\"prompt\":\"Once upon a time\",\"max_tokens\":8}' | tokpace-engine worker",
    .options = (const OptionGroup[]){{ENGINE_OPTIONS, 0}, {SPLIT_OPTIONS, 0}, {0}},
    .options_size = sizeof(EngineOptions),
    .run = run,
};
