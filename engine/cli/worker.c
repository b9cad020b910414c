/* `tokpace-engine worker`: answers the harness's requests on standard input and output. */
#include <errno.h>
#include <poll.h>
#include <unistd.h>

#include "common/terminal/output.h"
#include "common/terminal/progress_stderr.h"
#include "engine/cli/commands.h"
#include "engine/serve/driver.h"

static const Option OWN[] = {
    {"slots", "N", OPTION_INTEGER, offsetof(EngineOptions, slots),
     "conversations that are cached, and requests that run at once (8; 1 with cuda or --rpc)", 1, 1024},
    {0},
};

static void serve(DriverSession *driver) {
    char piece[1 << 16];
    driver_greet(driver);
    while (output_is_open()) {
        if (driver->overlapping_count && poll(&(struct pollfd){STDIN_FILENO, POLLIN, 0}, 1, 0) <= 0) {
            driver_step(driver);
            continue;
        }
        ssize_t size = read(STDIN_FILENO, piece, sizeof piece);
        if (size == 0 || (size < 0 && errno != EINTR))
            break;
        driver_feed(driver, piece, size < 0 ? 0 : (size_t)size);
    }
    /* The last request may lack its newline. */
    driver_feed(driver, "\n", 1);
    while (driver->overlapping_count)
        driver_step(driver);
}

static int run(Call *call) {
    Engine engine;
    DriverSession driver;
    driver_init(&driver, &engine, output_write);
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
    .options = (const OptionGroup[]){{ENGINE_OPTIONS, 0},
                                     {CACHE_OPTIONS, 0},
                                     {SPECULATION_OPTIONS, 0},
                                     {OWN, 0},
                                     {SPLIT_OPTIONS, 0},
                                     {0}},
    .defaults = &(const EngineOptions){.cache = "on"},
    .options_size = sizeof(EngineOptions),
    .run = run,
};
