#include "harness/measure/side.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/interrupt.h"
#include "common/base/secrets.h"

#define START_PATIENCE_S 120.0
#define SILENCE_PATIENCE_S 60.0
/* Added before the first token, for each token to be read: a large model on a CPU manages about 10 a second.
 */
#define PATIENCE_PER_TOKEN_S 0.25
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

static double patience(const Side *side, double default_s) {
    return side->bench->timeout_s > 0 ? side->bench->timeout_s : default_s;
}

static bool await_event(Side *side, double patience_s, const char *awaited, Event *event, Error *err) {
    Target *target = side->target;
    int64_t since_ns = side_now_ns(side), deadline_ns = since_ns + s_to_ns(patience_s), ticked_ns = since_ns;
    for (int64_t now_ns = since_ns; target->kind->next_event(target, event, err);
         now_ns = side_now_ns(side)) {
        if (interrupt_pending())
            return FAIL(err, "interrupted");
        if (event->kind != EVENT_NONE)
            return true;
        if (now_ns >= deadline_ns)
            return FAIL(err,
                        "timed out: it hangs, with no %s for %g s. Check that it flushes each line; if it is "
                        "only slow, raise --timeout",
                        awaited, patience_s);
        if (now_ns - ticked_ns >= TICK_NS) {
            ticked_ns = now_ns;
            log_limit(&target->log);
            if (!side->served)
                child_scan(&target->child);
            if (now_ns - since_ns >= 5 * NS_PER_S)
                progress_status(side->bench->progress, "%s: no %s for %.0f s",
                                side->bench->run->subjects[side->subject].label, awaited,
                                ns_to_s(now_ns - since_ns));
        }
        struct pollfd fds[TARGET_MOST_FDS];
        target->clock->wait(target->clock, fds, target->kind->descriptors(target, fds),
                            MIN(deadline_ns, now_ns + TICK_NS));
        if (!target->kind->transfer(target, err))
            break;
    }
    return false;
}

static void shut_down(Side *side, bool cancel) {
    if (side->running)
        side->target->kind->stop(side->target, cancel);
    side->running = side->frozen = side->served = false;
}

void side_stop(Side *side) {
    int64_t since_ns = side_now_ns(side);
    shut_down(side, side->lingers || interrupt_pending());
    side->lingers |= side_now_ns(side) - since_ns > SLOW_EXIT_NS;
}

/* The log is read before the target is killed, so it ends with the cause and not with the killing. */
static bool abandon(Side *side, Error *err) {
    if (!interrupt_pending()) {
        error_wrap(err, "%.300s", side->bench->run->subjects[side->subject].label);
        log_explain(&side->target->log, err);
    }
    shut_down(side, true);
    return false;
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
    double patience_s =
        target->start_timeout_s > 0 ? target->start_timeout_s : patience(side, START_PATIENCE_S);
    int64_t since_ns = side_now_ns(side);
    Event ready;
    side->running = target->kind->start(target, err);
    if (!side->running || !await_event(side, patience_s, "first line", &ready, err))
        return abandon(side, err);
    side->load_ns = ready.at_ns - since_ns;
    child_scan(&target->child);
    if (side->starts++ == 0)
        record_description(&side->bench->run->subjects[side->subject], ready.details);
    return true;
}

void side_freeze(Side *side) {
    side->frozen = side->running && side->target->kind->can_be_frozen;
    if (side->frozen)
        child_freeze(&side->target->child, true);
}

static bool receive(Side *side, const Request *request, Sample *sample, Buf *output, Error *err) {
    Target *target = side->target;
    int64_t cpu_before_ns = process_tree_cpu_ns(&side->target->child.tree), zero_ns = 0;
    double first_patience_s = SILENCE_PATIENCE_S + PATIENCE_PER_TOKEN_S * (double)(request->prompt_tokens +
                                                                                   request->context_tokens);
    if (!target->kind->submit(target, request, &zero_ns, err))
        return false;
    Event event = {0};
    while (event.kind != EVENT_DONE) {
        double patience_s = patience(side, sample->tokens ? SILENCE_PATIENCE_S : first_patience_s);
        const char *awaited =
            sample->tokens < request->max_tokens ? "token" : "\"done\":true after its last token";
        if (!await_event(side, patience_s, awaited, &event, err))
            return false;
        if (event.kind == EVENT_START) {
            zero_ns = event.at_ns;
            cpu_before_ns = process_tree_cpu_ns(&side->target->child.tree);
        } else if (event.kind == EVENT_TOKENS) {
            sample_add_arrival(sample, event.at_ns - zero_ns, event.tokens);
            buf_puts(output, event.text);
        }
    }
    sample->cpu_ns = process_tree_cpu_ns(&side->target->child.tree) - cpu_before_ns;
    sample->cpu_window_ns = side_now_ns(side) - zero_ns;
    sample->prompt_tokens = event.prompt_tokens;
    sample->phases_ns = event.details ? cJSON_Duplicate(event.details, true) : NULL;
    return true;
}

bool side_measure(Side *side, const Request *request, bool warmup, size_t block, Result *result, Error *err) {
    if (side->frozen)
        child_freeze(&side->target->child, false);
    side->frozen = false;
    log_limit(&side->target->log);
    Sample sample = {.warmup = warmup,
                     .start = side->starts - 1,
                     .block = block,
                     .prompt = request->number,
                     .sent = clock_timestamp(),
                     .load_ns = side->load_ns};
    Buf output = {0};
    bool ok = receive(side, request, &sample, &output, err);
    sample.output = hash_bytes(buf_text(&output), output.length);
    buf_release(&output);
    if (!ok) {
        sample_release(&sample);
        return abandon(side, err);
    }
    /* Some engines start their workers on the first request. */
    if (!side->served)
        child_scan(&side->target->child);
    side->served = true;
    sample.rss_bytes = process_tree_peak_bytes(&side->target->child.tree);
    *PUSH(result->samples, result->sample_count) = sample;
    return true;
}
