#include "ci/slurm.h"

#include <string.h>

#include "common/os/child.h"
#include "common/os/clock.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

/* A controller that is busy or restarting fails some queries. */
enum { MOST_FAILED_QUERIES = 20, LONGEST_PAUSE_MS = 15000 };

/* Releases `command`. */
static bool ask(Buf *command, Buf *output, Error *err) {
    buf_puts(command, " 2>&1");
    buf_clear(output);
    bool ok = child_capture(command->data, NULL, output) ||
              FAIL(err, "%.*s failed: %s", (int)strcspn(command->data, " "), command->data,
                   output->data ? text_trim(output->data) : "");
    buf_release(command);
    return ok;
}

static Buf command_for(const SlurmArray *array, const char *opening) {
    Buf command = {0};
    buf_puts(&command, opening);
    shell_quote(&command, array->name);
    return command;
}

/* A task gets its node to itself, since a neighbour is noise. Later options win. */
static bool submit(const SlurmArray *array, Buf *output, Error *err) {
    Buf command = {0};
    bool shares = false;
    buf_puts(&command, "sbatch --nodes=1");
    for (size_t i = 0; i < array->options->count; i++) {
        shares |= text_after(array->options->items[i], "--oversubscribe") != NULL;
        shell_add_word(&command, array->options->items[i]);
    }
    buf_printf(&command, "%s --parsable --array=1-%zu --output=%%a.log", shares ? "" : " --exclusive",
               array->count);
    const char *const values[][2] = {
        {"job-name", array->name}, {"chdir", array->folder}, {"wrap", array->script}};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        buf_printf(&command, " --%s=", values[i][0]);
        shell_quote(&command, values[i][1]);
    }
    return ask(&command, output, err);
}

static bool await(const SlurmArray *array, Buf *output, const Progress *progress, Error *err) {
    for (int pause_ms = 500, failures = 0;; pause_ms = MIN(pause_ms + pause_ms / 8, LONGEST_PAUSE_MS)) {
        poll(NULL, 0, pause_ms);
        if (interrupt_pending())
            return FAIL(err, "interrupted");
        Buf command = command_for(array, "squeue --noheader --array --all --states=all --format=%T --name=");
        failures = ask(&command, output, err) ? 0 : failures + 1;
        if (failures == MOST_FAILED_QUERIES)
            return false;
        static const char *const ENDS[] = {"COMPLETED",     "FAILED",    "CANCELLED", "TIMEOUT",  "NODE_FAIL",
                                           "OUT_OF_MEMORY", "BOOT_FAIL", "DEADLINE",  "PREEMPTED"};
        Strings states = {0};
        strings_split(&states, buf_text(output), "\n");
        size_t left = 0;
        for (size_t i = 0; i < states.count; i++)
            left += !strings_contain(&(Strings){(char **)ENDS, COUNT_OF(ENDS)}, states.items[i]) &&
                    !strchr(states.items[i], ':');
        strings_release(&states);
        if (!failures && !left)
            return true;
        progress_status(progress, "%zu of %zu shards are waiting or running", left, array->count);
    }
}

bool slurm_run(const SlurmArray *array, const Progress *progress, Error *err) {
    Buf output = {0};
    interrupt_catch();
    bool submitted = submit(array, &output, err);
    if (submitted)
        progress_notice(progress, "Submitted %zu shards as %s. Their logs are in %s.", array->count,
                        array->name, array->folder);
    bool ok = submitted && await(array, &output, progress, err);
    if (!ok && (submitted || interrupt_pending())) {
        Buf command = command_for(array, "scancel --name=");
        ask(&command, &output, &(Error){0});
    }
    buf_release(&output);
    return ok;
}
