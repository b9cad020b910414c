#include "harness/measure/running_target.h"

#include <string.h>

#include "common/os/interrupt.h"
#include "common/os/suspend.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"

/* How often a silent target is looked at. */
#define TICK_NS NS_PER_S
/* Waiting this long at every restart would use up a budget. */
#define SLOW_EXIT_NS (NS_PER_S / 2)

size_t measure_context_reserve(MeasureContext *measuring, const Case *spec) {
    measuring->requests += case_requests(spec);
    return measuring->requests - case_requests(spec);
}

Request measure_context_request(const MeasureContext *measuring, const Case *spec, size_t number) {
    return prompts_request(measuring->prompts, spec, measuring->run->seed, number);
}

static bool rewarms_in_full(const Case *spec) {
    return spec->warmup > 1;
}

double case_restart_s(const Case *spec, int64_t load_ns, int64_t warmup_ns) {
    return ns_to_s(load_ns + (rewarms_in_full(spec) ? warmup_ns : 0));
}

Case case_for_rewarming(const Case *spec) {
    if (rewarms_in_full(spec))
        return *spec;
    Case shortened = *spec;
    shortened.prompt_tokens = MIN(spec->prompt_tokens, 32);
    shortened.tokens = MIN(spec->tokens, 4);
    shortened.depth = 0;
    /* Each of the server's slots, and each of our connections, is used once. */
    if (case_is_under_load(spec))
        shortened.load = (Load){.concurrency = MAX(spec->load.concurrency, 1), .requests = 1};
    return shortened;
}

Case case_for_logprobs(const Case *spec) {
    Case shortened = *spec;
    shortened.prompt_tokens = MIN(spec->prompt_tokens, 32);
    shortened.tokens = MIN(spec->tokens, 8);
    shortened.depth = 0;
    shortened.sampling = (Sampling)SAMPLING_DEFAULTS;
    return shortened;
}

int64_t running_target_now_ns(const RunningTarget *side) {
    return side->target->clock->now_ns(side->target->clock);
}

bool running_target_check_case(const RunningTarget *side, const Case *spec, Error *err) {
    return !case_is_under_load(spec) || side->target->kind->concurrency ||
           FAIL(err, "%s takes one request at a time, and %s needs a server, such as engine,via=http",
                side->measuring->run->targets[side->target_index].label, spec->name);
}

void running_target_freeze(RunningTarget *side, bool settle) {
    const Freezer *freezer = target_freezer(side->target);
    if (!freezer || !side->running || side->frozen)
        return;
    freezer->freeze(side->target, settle);
    side->frozen = side->was_frozen = true;
}

void running_target_thaw(RunningTarget *side) {
    if (side->frozen)
        side->target->kind->freezer->thaw(side->target);
    side->frozen = false;
}

static void shut_down(RunningTarget *side, bool cancel) {
    if (side->running)
        target_stop(side->target, cancel);
    side->running = side->frozen = false;
}

void running_target_stop(RunningTarget *side) {
    int64_t since_ns = running_target_now_ns(side);
    shut_down(side, side->lingers || interrupt_pending());
    side->lingers |= running_target_now_ns(side) - since_ns > SLOW_EXIT_NS;
}

/* The log is read before the target is killed, so it ends with the cause and not with the killing. */
bool running_target_abandon(RunningTarget *side, Error *err) {
    if (!interrupt_pending()) {
        error_wrap(err, "%.300s", side->measuring->run->targets[side->target_index].label);
        log_explain(&side->target->log, err);
    }
    shut_down(side, true);
    side->failed = true;
    return false;
}

bool running_target_prepare(RunningTarget *side, const Request *request, Error *err) {
    running_target_thaw(side);
    if (side->target->kind->concurrency->prepare(side->target, request, err))
        return true;
    side->refused = target_is_url(side->target) || !child_ended(&side->target->child, 0, NULL);
    return running_target_abandon(side, err);
}

/* Ctrl-Z gives the machine back to the user, so the target stops too. */
static void suspend_with(RunningTarget *side) {
    Child *one_shot = side->target->kind->one_shot ? &side->target->child : &(Child){0};
    running_target_freeze(side, false);
    child_freeze(one_shot);
    progress_clear(side->measuring->progress);
    suspend_now();
    child_thaw(one_shot);
    running_target_thaw(side);
}

static void tick(RunningTarget *side, Timeout timeout, int64_t now_ns) {
    side->ticked_ns = now_ns;
    log_limit(&side->target->log);
    if (!side->served)
        child_scan(&side->target->child);
    if (now_ns - timeout.since_ns >= 5 * NS_PER_S)
        progress_status(side->measuring->progress, "%s: no %s for %.0f s%s%s",
                        side->measuring->run->targets[side->target_index].label, timeout.awaited,
                        ns_to_s(now_ns - timeout.since_ns), *side->target->holdup ? ": " : "",
                        side->target->holdup);
}

static bool time_out(const Target *target, Timeout timeout, Error *err) {
    if (*target->holdup)
        return FAIL(err,
                    "timed out: it was not ready after %g s, which start_timeout or --timeout sets. The last "
                    "sign: %s",
                    timeout.limit_s, target->holdup);
    return FAIL(err, "timed out: it hangs, with no %s for %g s. %s is only slow, raise --timeout",
                timeout.awaited, timeout.limit_s,
                target->kind == &DRIVER_KIND ? "Check that it flushes each line; if it" : "If it");
}

static bool await(RunningTarget *side, Timeout timeout, int64_t until_ns, Event *event, Error *err) {
    Target *target = side->target;
    int64_t deadline_ns = timeout.since_ns + s_to_ns(timeout.limit_s);
    while (target->kind->next_event(target, event, err)) {
        int64_t now_ns = running_target_now_ns(side);
        if (interrupt_pending())
            return FAIL(err, "interrupted");
        if (event->kind != EVENT_NONE || now_ns >= until_ns)
            return true;
        if (now_ns >= deadline_ns)
            return time_out(target, timeout, err);
        if (suspend_requested())
            suspend_with(side);
        bool ticks = now_ns - MAX(side->ticked_ns, timeout.since_ns) >= TICK_NS;
        if (ticks)
            tick(side, timeout, now_ns);
        struct pollfd fds[TARGET_MOST_FDS];
        int64_t wake_ns = target->wake_ns ? target->wake_ns : INT64_MAX;
        bool ready = ticks ||
                     target->clock->wait(target->clock, fds, target->kind->descriptors(target, fds),
                                         MIN(MIN(deadline_ns, until_ns), MIN(now_ns + TICK_NS, wake_ns))) ||
                     (target->wake_ns && running_target_now_ns(side) >= wake_ns);
        if (ready && !target->kind->transfer(target, err))
            break;
    }
    return false;
}

bool running_target_await(RunningTarget *side, Timeout timeout, int64_t until_ns, Event *event, Error *err) {
    return await(side, timeout, until_ns, event, err) || running_target_abandon(side, err);
}

bool running_target_idle(RunningTarget *side, int64_t until_ns, Error *err) {
    Event event;
    return running_target_now_ns(side) >= until_ns ||
           running_target_await(
               side, (Timeout){"request", ns_to_s(until_ns - running_target_now_ns(side)) + 1, until_ns},
               until_ns, &event, err);
}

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
    if (side->running)
        return true;
    Target *target = side->target;
    log_limit(&target->log);
    log_mark(&target->log);
    target->timeout_s = side->measuring->timeout_s;
    Timeout timeout = {target->kind == &DRIVER_KIND ? "first line" : "answer", target_start_timeout_s(target),
                       running_target_now_ns(side)};
    size_t resumes = target->clock->resumes;
    side->served = 0;
    side->first_request_ns = 0;
    side->was_frozen = side->failed = side->refused = side->sliced = false;
    Event ready;
    side->running = target->kind->start(target, err);
    if (!side->running || !await(side, timeout, INT64_MAX, &ready, err))
        return running_target_abandon(side, err);
    side->load_ns = target_is_url(target) ? 0 : MAX(ready.at_ns - timeout.since_ns, 0);
    side->load_suspended = target->clock->resumes != resumes;
    side->description = ready.details;
    child_scan(&target->child);
    if (side->starts++)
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
