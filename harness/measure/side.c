#include "harness/measure/side.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/interrupt.h"
#include "common/base/secrets.h"
#include "common/base/suspend.h"

#define START_PATIENCE_S 120.0
/* How often a silent target is looked at. */
#define TICK_NS NS_PER_S
/* Waiting this long at every restart would use up a budget. */
#define SLOW_EXIT_NS (NS_PER_S / 2)

Request bench_request(Bench *bench, const Case *spec) {
    return prompts_request(bench->prompts, spec, bench->run->seed, bench->requests++);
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
    return shortened;
}

int64_t side_now_ns(const Side *side) {
    return side->target->clock->now_ns(side->target->clock);
}

void side_freeze(Side *side, bool settle) {
    const Freezer *freezer = side->target->kind->freezer;
    if (!freezer || !side->running || side->frozen)
        return;
    freezer->freeze(side->target, settle);
    side->frozen = side->was_frozen = true;
}

void side_thaw(Side *side) {
    if (side->frozen)
        side->target->kind->freezer->thaw(side->target);
    side->frozen = false;
}

static void shut_down(Side *side, bool cancel) {
    if (side->running)
        side->target->kind->stop(side->target, cancel);
    side->running = side->frozen = false;
}

void side_stop(Side *side) {
    int64_t since_ns = side_now_ns(side);
    shut_down(side, side->lingers || interrupt_pending());
    side->lingers |= side_now_ns(side) - since_ns > SLOW_EXIT_NS;
}

/* The log is read before the target is killed, so it ends with the cause and not with the killing. */
bool side_abandon(Side *side, Error *err) {
    if (!interrupt_pending()) {
        error_wrap(err, "%.300s", side->bench->run->subjects[side->subject].label);
        log_explain(&side->target->log, err);
    }
    shut_down(side, true);
    side->failed = true;
    return false;
}

/* Ctrl-Z gives the machine back to the user, so the target stops too. */
static void suspend_with(Side *side) {
    side_freeze(side, false);
    progress_clear(side->bench->progress);
    suspend_now();
    side_thaw(side);
}

static void tick(Side *side, Patience patience, int64_t now_ns) {
    side->ticked_ns = now_ns;
    log_limit(&side->target->log);
    if (!side->served)
        child_scan(&side->target->child);
    if (now_ns - patience.since_ns >= 5 * NS_PER_S)
        progress_status(side->bench->progress, "%s: no %s for %.0f s",
                        side->bench->run->subjects[side->subject].label, patience.awaited,
                        ns_to_s(now_ns - patience.since_ns));
}

static bool await(Side *side, Patience patience, double limit_s, int64_t until_ns, Event *event, Error *err) {
    Target *target = side->target;
    int64_t deadline_ns = patience.since_ns + s_to_ns(limit_s);
    while (target->kind->next_event(target, event, err)) {
        int64_t now_ns = side_now_ns(side);
        if (interrupt_pending())
            return FAIL(err, "interrupted");
        if (event->kind != EVENT_NONE || now_ns >= until_ns)
            return true;
        if (now_ns >= deadline_ns)
            return FAIL(err,
                        "timed out: it hangs, with no %s for %g s. Check that it flushes each line; if it is "
                        "only slow, raise --timeout",
                        patience.awaited, limit_s);
        if (suspend_requested())
            suspend_with(side);
        bool ticks = now_ns - MAX(side->ticked_ns, patience.since_ns) >= TICK_NS;
        if (ticks)
            tick(side, patience, now_ns);
        struct pollfd fds[TARGET_MOST_FDS];
        bool ready = ticks || target->clock->wait(target->clock, fds, target->kind->descriptors(target, fds),
                                                  MIN(MIN(deadline_ns, until_ns), now_ns + TICK_NS));
        if (ready && !target->kind->transfer(target, err))
            break;
    }
    return false;
}

static double limit_of(const Side *side, Patience patience) {
    return side->bench->timeout_s > 0 ? side->bench->timeout_s : patience.default_s;
}

bool side_await(Side *side, Patience patience, int64_t until_ns, Event *event, Error *err) {
    return await(side, patience, limit_of(side, patience), until_ns, event, err) || side_abandon(side, err);
}

static char *member_text(const cJSON *object, const char *key) {
    const cJSON *item = json_get(object, key);
    char *text = cJSON_IsString(item) ? xstrdup(item->valuestring) : json_print(item),
         *redacted = secrets_redact(text);
    free(text);
    return redacted;
}

static void record_description(Subject *subject, const cJSON *description) {
    subject->engine = member_text(description, "engine");
    subject->version = member_text(description, "version");
    char *settings =
        cJSON_IsObject(json_get(description, "settings")) ? member_text(description, "settings") : NULL;
    subject->settings = settings ? json_parse(settings, strlen(settings)) : NULL;
    free(settings);
    const cJSON *source = json_get(description, "source");
    if (json_text(source, "commit")) {
        revision_release(&subject->revision);
        subject->revision = (Revision){member_text(source, "commit"), member_text(source, "parents"),
                                       json_flag(source, "dirty", false)};
    }
}

bool side_start(Side *side, Error *err) {
    if (side->running)
        return true;
    Target *target = side->target;
    log_limit(&target->log);
    log_mark(&target->log);
    Patience patience = {"first line", START_PATIENCE_S, side_now_ns(side)};
    double limit_s = target->start_timeout_s > 0 ? target->start_timeout_s : limit_of(side, patience);
    size_t resumes = target->clock->resumes;
    side->served = 0;
    side->was_frozen = side->failed = side->sliced = false;
    Event ready;
    side->running = target->kind->start(target, err);
    if (!side->running || !await(side, patience, limit_s, INT64_MAX, &ready, err))
        return side_abandon(side, err);
    side->load_ns = ready.at_ns - patience.since_ns;
    side->load_suspended = target->clock->resumes != resumes;
    child_scan(&target->child);
    if (side->starts++ == 0)
        record_description(&side->bench->run->subjects[side->subject], ready.details);
    return true;
}
