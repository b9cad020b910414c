#include "harness/measure/running_target.h"

#include <string.h>

#include "common/os/interrupt.h"
#include "common/os/suspend_signal.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"

/* While a target is silent, its log is trimmed and the status line is updated this often. */
#define TICK_NS NS_PER_S
/* A target that takes longer than this to exit is no longer waited for, since such a wait at every restart
 * would use up the budget. */
#define SLOW_EXIT_NS (NS_PER_S / 2)

int64_t running_target_now_ns(const RunningTarget *side) {
    return side->target->clock->now_ns(side->target->clock);
}

bool running_target_check_case(const RunningTarget *side, const Case *spec, Error *err) {
    const char *label = side->measuring->run->targets[side->target_index].label;
    const TargetKind *kind = side->target->kind;
    if (!target_takes_load(side->target, spec) && !spec->is_guard)
        return FAIL(err, "%s takes one request at a time, and %s needs a server, such as engine,via=http",
                    label, spec->name);
    if (!spec->workload->exact_lengths && !spec->workload->may_be_refused && kind == &LLAMA_BENCH_KIND)
        return FAIL(err, "%s makes up its own tokens, so it cannot read the messages of %s", label,
                    spec->name);
    return true;
}

void running_target_init(RunningTarget *side, MeasureContext *measuring, Target *target,
                         size_t target_index) {
    *side = (RunningTarget){.measuring = measuring, .target = target, .target_index = target_index};
}

static const char *target_label_of(const RunningTarget *side) {
    return side->measuring->run->targets[side->target_index].label;
}

bool running_target_is_alive(const RunningTarget *side) {
    return process_state_is_alive(side->state);
}

bool running_target_has_failed(const RunningTarget *side) {
    return process_state_is_failure(side->state);
}

bool running_target_has_refused(const RunningTarget *side) {
    return side->state == PROCESS_REFUSED;
}

static void record_step(RunningTarget *side, ProcessEvent event) {
    side->state = process_state_after(side->state, event);
}

void running_target_freeze(RunningTarget *side, bool settle) {
    const Freezer *freezer = target_freezer(side->target);
    if (!freezer || !running_target_is_alive(side) || side->state == PROCESS_FROZEN)
        return;
    freezer->freeze(side->target, settle);
    record_step(side, PROCESS_ON_FREEZE);
}

void running_target_thaw(RunningTarget *side) {
    if (side->state == PROCESS_FROZEN)
        side->target->kind->freezer->thaw(side->target);
    record_step(side, PROCESS_ON_THAW);
}

void running_target_stop(RunningTarget *side) {
    if (!running_target_is_alive(side))
        return;
    int64_t began_ns = running_target_now_ns(side);
    target_stop(side->target, side->stop_mode == STOP_AT_ONCE || interrupt_pending());
    record_step(side, PROCESS_ON_STOP);
    if (running_target_now_ns(side) - began_ns > SLOW_EXIT_NS)
        side->stop_mode = STOP_AT_ONCE;
}

/* The log is read before the target is killed, so that it ends with the cause and not with the killing. */
static bool abandon(RunningTarget *side, ProcessEvent failure, Error *err) {
    if (!interrupt_pending()) {
        error_wrap(err, "%.300s", target_label_of(side));
        log_explain(&side->target->log, err);
    }
    if (running_target_is_alive(side))
        target_stop(side->target, true);
    record_step(side, failure);
    return false;
}

bool running_target_abandon(RunningTarget *side, Error *err) {
    return abandon(side, PROCESS_ON_FAILURE, err);
}

bool running_target_abandon_refusing(RunningTarget *side, Error *err) {
    return abandon(side, PROCESS_ON_REFUSAL, err);
}

void running_target_clear_failure(RunningTarget *side) {
    record_step(side, PROCESS_ON_RETRY);
}

bool running_target_prepare(RunningTarget *side, const Request *request, Error *err) {
    running_target_thaw(side);
    if (side->target->kind->concurrency->prepare(side->target, request, err))
        return true;
    bool survived = target_is_url(side->target) || !child_ended(&side->target->child, 0, NULL);
    return abandon(side, survived ? PROCESS_ON_REFUSAL : PROCESS_ON_FAILURE, err);
}

/* The user presses Ctrl-Z to get the machine back, so the target is frozen while tokpace is suspended. */
static void suspend_with_target(RunningTarget *side) {
    /* A one-shot target has no Freezer, so its process is frozen directly. */
    Child no_child = {0};
    Child *one_shot = side->target->kind->one_shot ? &side->target->child : &no_child;
    running_target_freeze(side, false);
    child_freeze(one_shot);
    progress_clear(side->measuring->progress);
    suspend_now();
    child_thaw(one_shot);
    running_target_thaw(side);
}

/* The periodic work while a target is silent. */
static void tick(RunningTarget *side, Timeout timeout, int64_t now_ns) {
    side->ticked_ns = now_ns;
    log_limit(&side->target->log);
    /* Until it has served a request, the target may still be starting further processes. */
    if (!side->served)
        child_scan(&side->target->child);
    if (now_ns - timeout.since_ns >= 5 * NS_PER_S)
        progress_status(side->measuring->progress, "%s: no %s for %.0f s%s%s", target_label_of(side),
                        timeout.awaited, ns_to_s(now_ns - timeout.since_ns),
                        *side->target->holdup ? ": " : "", side->target->holdup);
}

static bool fail_with_timeout(const Target *target, Timeout timeout, Error *err) {
    if (*target->holdup)
        return FAIL(err,
                    "timed out: it was not ready after %g s, which start_timeout or --timeout sets. The last "
                    "sign: %s",
                    timeout.limit_s, target->holdup);
    return FAIL(err, "timed out: it hangs, with no %s for %g s. %s is only slow, raise --timeout",
                timeout.awaited, timeout.limit_s,
                target->kind == &DRIVER_KIND ? "Check that it flushes each line; if it" : "If it");
}

/* Sleeps until `until_ns` at the latest. Returns whether the target needs attention, because a descriptor is
 * ready or because the time has come at which the target asked to be woken. */
static bool wait_for_target(RunningTarget *side, int64_t until_ns) {
    Target *target = side->target;
    int64_t wake_ns = target->wake_ns ? target->wake_ns : INT64_MAX;
    struct pollfd fds[TARGET_MOST_FDS];
    size_t fd_count = target->kind->descriptors(target, fds);
    if (target->clock->wait(target->clock, fds, fd_count, MIN(until_ns, wake_ns)))
        return true;
    return target->wake_ns && running_target_now_ns(side) >= wake_ns;
}

static bool poll_for_event(RunningTarget *side, Timeout timeout, int64_t until_ns, Event *event, Error *err) {
    Target *target = side->target;
    int64_t deadline_ns = timeout.since_ns + s_to_ns(timeout.limit_s);
    while (target->kind->next_event(target, event, err)) {
        int64_t now_ns = running_target_now_ns(side);
        if (interrupt_pending())
            return FAIL_INTERRUPTED(err);
        if (event->kind != EVENT_NONE || now_ns >= until_ns)
            return true;
        if (now_ns >= deadline_ns)
            return fail_with_timeout(target, timeout, err);
        if (suspend_requested())
            suspend_with_target(side);
        if (now_ns - MAX(side->ticked_ns, timeout.since_ns) >= TICK_NS)
            tick(side, timeout, now_ns);
        else if (!wait_for_target(side, MIN(MIN(deadline_ns, until_ns), now_ns + TICK_NS)))
            continue;
        if (!target->kind->transfer(target, err))
            return false;
    }
    return false;
}

bool running_target_await(RunningTarget *side, Timeout timeout, int64_t until_ns, Event *event, Error *err) {
    return poll_for_event(side, timeout, until_ns, event, err) || running_target_abandon(side, err);
}

bool running_target_idle(RunningTarget *side, int64_t until_ns, Error *err) {
    int64_t now_ns = running_target_now_ns(side);
    if (now_ns >= until_ns)
        return true;
    /* Silence is expected here, so the timeout lies beyond `until_ns`. */
    Timeout timeout = {"request", ns_to_s(until_ns - now_ns) + 1, until_ns};
    Event event;
    return running_target_await(side, timeout, until_ns, &event, err);
}

/* A member of a JSON object as text, with secrets removed. The caller frees it. */
static char *member_text(const cJSON *object, const char *key) {
    const cJSON *item = json_get(object, key);
    char *text = json_to_text(item), *redacted = secrets_redact(text);
    free(text);
    return redacted;
}

static void record_description(TargetInfo *info, const Target *target, const cJSON *description) {
    info->kind = target->kind->name;
    info->detached = target->detached;
    if (!info->model_hash && target->kind->concurrency && json_text(description, "model")) {
        free(info->model);
        info->model = member_text(description, "model");
    }
    info->engine = member_text(description, "engine");
    info->version = member_text(description, "version");
    char *settings =
        cJSON_IsObject(json_get(description, "settings")) ? member_text(description, "settings") : NULL;
    info->settings = settings ? json_parse(settings, strlen(settings)) : NULL;
    free(settings);
    const cJSON *source = json_get(description, "source");
    if (json_text(source, "commit")) {
        revision_release(&info->revision);
        info->revision = (Revision){member_text(source, "commit"), member_text(source, "parents"),
                                    json_flag(source, "dirty", false)};
    }
}

bool running_target_start(RunningTarget *side, Error *err) {
    if (running_target_is_alive(side))
        return true;
    Target *target = side->target;
    log_end_private(&target->log);
    log_limit(&target->log);
    log_mark(&target->log);
    target->timeout_s = side->measuring->timeout_s;
    Timeout timeout = {target->kind == &DRIVER_KIND ? "first line" : "answer", target_start_timeout_s(target),
                       running_target_now_ns(side)};
    size_t resumes = target->clock->resumes;
    side->served = 0;
    side->first_request_ns = 0;
    side->last_request_sliced = false;
    running_target_clear_failure(side);
    if (!target->kind->start(target, err))
        return running_target_abandon(side, err);
    record_step(side, PROCESS_ON_START);
    Event ready;
    if (!running_target_await(side, timeout, INT64_MAX, &ready, err))
        return false;
    side->load_ns = target_is_url(target) ? 0 : MAX(ready.at_ns - timeout.since_ns, 0);
    side->load_suspended = target->clock->resumes != resumes;
    side->description = ready.details;
    child_scan(&target->child);
    side->starts++;
    if (side->starts > 1)
        return true;
    TargetInfo *info = &side->measuring->run->targets[side->target_index];
    record_description(info, target, ready.details);
    if (target->kind->concurrency && json_text(ready.details, "lists_only"))
        run_add_finding(side->measuring->run, "model-unlisted",
                        "Some servers ignore the name, so check which model answered.",
                        "%s was asked for '%s', and lists only: %.300s", info->label,
                        json_text(ready.details, "model"), json_text(ready.details, "lists_only"));
    return true;
}
