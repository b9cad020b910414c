/* Drives Slurm through its commands: sbatch submits the array, squeue follows it, and scancel cancels it. */
#include "ci/slurm.h"

#include <string.h>

#include "common/os/child.h"
#include "common/os/clock.h"
#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"

/* Some queries fail while Slurm's controller is busy or restarting, so only many failures in a row are an
 * error. */
enum { MOST_FAILED_QUERIES = 20, LONGEST_PAUSE_MS = 15000 };

/* Runs a shell command, and puts all that it prints in `output`. Releases `command`. */
static bool run_command(Buf *command, Buf *output, Error *err) {
    buf_puts(command, " 2>&1");
    buf_clear(output);
    bool ok = child_capture(command->data, NULL, output);
    if (!ok)
        error_set(err, "%.*s failed: %s", (int)strcspn(command->data, " "), command->data,
                  output->data ? text_trim(output->data) : "");
    buf_release(command);
    return ok;
}

/* `opening` followed by the array's name. */
static Buf command_for(const SlurmArray *array, const char *opening) {
    Buf command = {0};
    buf_puts(&command, opening);
    shell_quote(&command, array->name);
    return command;
}

/* A node to itself gives a task all of the node's GPUs, and an engine would spread over them. So the task's
 * script first hides those beyond the number that the options ask for. The caller frees the result. */
static char *script_with_gpu_limit(const SlurmArray *array) {
    static Regex asks = {.pattern =
                             "(?:^| )(?:--gres[= ](?:\\S*,)?(?:gres/)?gpu|--gpus(?:-per-node)?[= ]|-G ?)"
                             "(?::?[^:, ]+:|:)?([1-9]\\d{0,2})(?:[, ]|$)"};
    char *options = strings_join(array->options, " ");
    RegexMatch match;
    long count = regex_search(&asks, options, &match) ? strtol(match.groups[1].start, NULL, 10) : 0;
    free(options);
    if (!count)
        return xstrdup(array->script);
    return xprintf("[ -z \"$CUDA_VISIBLE_DEVICES\" ] || "
                   "CUDA_VISIBLE_DEVICES=$(echo \"$CUDA_VISIBLE_DEVICES\" | cut -d, -f1-%ld); %s",
                   count, array->script);
}

/* Each task gets a node to itself unless the user gives --oversubscribe, since other jobs there would disturb
 * the timings. sbatch obeys the last of repeated options, so the user's can replace --nodes but not those
 * that follow. */
static bool submit(const SlurmArray *array, Buf *output, Error *err) {
    Buf command = {0};
    bool oversubscribes = false, limits_memory = false;
    buf_puts(&command, "sbatch --nodes=1");
    for (size_t i = 0; i < array->options->count; i++) {
        if (text_after(array->options->items[i], "--oversubscribe"))
            oversubscribes = true;
        if (text_after(array->options->items[i], "--mem") &&
            !text_after(array->options->items[i], "--mem-bind"))
            limits_memory = true;
        shell_add_word(&command, array->options->items[i]);
    }
    /* --exclusive gives all of a node's CPUs, but only the default amount of its memory. */
    if (!oversubscribes && !limits_memory)
        buf_puts(&command, " --mem=0");
    char *script = script_with_gpu_limit(array);
    buf_printf(&command, "%s --parsable --array=1-%zu --output=%%a.log", oversubscribes ? "" : " --exclusive",
               array->count);
    const char *const values[][2] = {{"job-name", array->name}, {"chdir", array->folder}, {"wrap", script}};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        buf_printf(&command, " --%s=", values[i][0]);
        shell_quote(&command, values[i][1]);
    }
    free(script);
    return run_command(&command, output, err);
}

/* `listing` has the state of each task on a line. A line with a colon is one of squeue's own messages. */
static size_t count_unfinished(const char *listing) {
    static const char *const FINAL_STATES[] = {"COMPLETED", "FAILED",    "CANCELLED",
                                               "TIMEOUT",   "NODE_FAIL", "OUT_OF_MEMORY",
                                               "BOOT_FAIL", "DEADLINE",  "PREEMPTED"};
    const Strings final_states = {(char **)FINAL_STATES, COUNT_OF(FINAL_STATES)};
    Strings states = {0};
    strings_split(&states, listing, "\n");
    size_t count = 0;
    for (size_t i = 0; i < states.count; i++)
        if (!strings_contain(&final_states, states.items[i]) && !strchr(states.items[i], ':'))
            count++;
    strings_release(&states);
    return count;
}

/* Polls squeue, at intervals that slowly grow. */
static bool wait_for_tasks(const SlurmArray *array, Buf *output, const Progress *progress, Error *err) {
    for (int pause_ms = 500, failures = 0;; pause_ms = MIN(pause_ms + pause_ms / 8, LONGEST_PAUSE_MS)) {
        poll(NULL, 0, pause_ms);
        if (interrupt_pending())
            return FAIL_INTERRUPTED(err);
        Buf command = command_for(array, "squeue --noheader --array --all --states=all --format=%T --name=");
        failures = run_command(&command, output, err) ? 0 : failures + 1;
        if (failures == MOST_FAILED_QUERIES)
            return false;
        size_t left = count_unfinished(buf_text(output));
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
    bool ok = submitted && wait_for_tasks(array, &output, progress, err);
    if (!ok && (submitted || interrupt_pending())) {
        Buf command = command_for(array, "scancel --name=");
        run_command(&command, &output, &(Error){0});
    }
    buf_release(&output);
    return ok;
}
