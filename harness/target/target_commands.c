/* Running a target's commands, in its folder and environment. */
#include <stdio.h>

#include "common/os/interrupt.h"
#include "common/os/suspend_signal.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "harness/target/placeholders.h"
#include "harness/target/target.h"

enum { STEPS_PER_S = 5 };
/* A status line is seen only on a terminal, so a long build also prints a line now and then. */
enum { FIRST_NOTICE_S = 5, NOTICE_PERIOD_S = 60 };

/* A build is several commands, from the checkout to the copy, and they share one clock. Only one build runs
 * at a time. */
static int build_seconds;

char *target_with_port(const Target *target, const char *text) {
    char value[24], *values = value;
    snprintf(value, sizeof value, "port=%u", target->port);
    return target->port ? placeholders_fill(text, &(Strings){&values, 1}, false) : xstrdup(text);
}

bool target_start_child(Target *target, Child *child, const char *command, bool piped, Error *err) {
    Strings env = {0};
    for (size_t i = 0; i < target->env.count; i++)
        strings_adopt(&env, target_with_port(target, target->env.items[i]));
    char *filled = target_with_port(target, command);
    bool ok = child_start(child, &(ChildSpec){filled, target->folder, &env, target->log.fd, piped}, err);
    free(filled);
    strings_release(&env);
    return ok;
}

/* Call it once a second. Build tools say how far they are at the start of each line, as in "[ 45%] Building".
 */
static void show_progress(const Progress *progress, const Log *log) {
    static Regex colour = {.pattern = "\\e\\[[0-9;]*[A-Za-z]"};
    char *line = log_last_line(log), *plain = regex_replace(&colour, line ? line : "no output yet", "");
    int seconds = ++build_seconds;
    if (seconds == FIRST_NOTICE_S || seconds % NOTICE_PERIOD_S == 0)
        progress_notice(progress, "  %d:%02d %.150s", seconds / 60, seconds % 60, plain);
    progress_status(progress, "  %d:%02d %s", seconds / 60, seconds % 60, plain);
    free(plain);
    free(line);
}

/* `setting` is the option that sets the time limit, for the error message. */
static bool run_within(Target *target, const char *command, double timeout_s, const char *setting,
                       const Progress *progress, Error *err) {
    const int64_t step_ns = NS_PER_S / STEPS_PER_S;
    Child child;
    log_mark(&target->log);
    if (!target_start_child(target, &child, command, false, err))
        return false;
    Buf how = {0};
    bool timed_out = false;
    for (int64_t waited_ns = 0; !timed_out && !child_ended(&child, step_ns, &how) && !interrupt_pending();) {
        log_limit(&target->log);
        waited_ns += step_ns;
        if (progress && waited_ns % NS_PER_S == 0)
            show_progress(progress, &target->log);
        timed_out = ns_to_s(waited_ns) >= timeout_s;
        if (suspend_requested()) {
            child_freeze(&child);
            suspend_now();
            child_thaw(&child);
        }
    }
    progress_clear(progress);
    if (timed_out)
        buf_printf(&how, "timed out after %g s, which %s sets", timeout_s, setting);
    /* A command that was cut short may still answer SIGTERM with status 0. */
    bool ended = how.length && !timed_out, ok = child_stop(&child, 0) && ended;
    if (!ok && interrupt_pending())
        error_set_interrupted(err);
    else if (!ok)
        error_set(err, "%s", buf_text(&how));
    buf_release(&how);
    return ok;
}

bool target_run_command(Target *target, const char *command, double timeout_s, Error *err) {
    return run_within(target, command, timeout_s, "start_timeout or --timeout", NULL, err);
}

void target_announce_build(const Target *target, const char *activity, const char *label) {
    build_seconds = 0;
    if (target->log.path)
        progress_notice(target->progress, "%s %s\n  log: %s", activity, label, target->log.path);
    else
        progress_notice(target->progress, "%s %s", activity, label);
}

bool target_run_build(Target *target, const char *command, Error *err) {
    interrupt_catch();
    bool ok =
        run_within(target, command, target->build_timeout_s > 0 ? target->build_timeout_s : BUILD_TIMEOUT_S,
                   "--build-timeout", target->progress, err);
    if (!ok && !interrupt_pending())
        log_explain(&target->log, err);
    return ok;
}
