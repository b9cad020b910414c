#include "harness/measure/timed_request.h"

#include <string.h>

#include "common/util/alloc.h"
#include "harness/measure/load_round.h"
#include "harness/measure/support.h"
#include "suites/workload/reply_check.h"

/* Log probabilities are asked for this many of the likeliest tokens, the most that OpenAI's completions route
 * gives. */
enum { LIKELIEST_TOKENS = 5 };

void timed_request_init(TimedRequest *timed, RunningTarget *side, const Request *request, Sample sample) {
    sample.start = side->starts - 1;
    sample.prompt = request->number;
    sample.images = request->images.count;
    sample.load_ns = side->load_suspended ? -1 : side->load_ns;
    memcpy(sample.step, request->step, sizeof sample.step);
    *timed = (TimedRequest){.side = side,
                            .request = request,
                            .sample = sample,
                            .stage = request->context || request->earlier_count ? STAGE_FILL : STAGE_PROMPT};
    side->last_request_sliced = sample.sliced;
}

/* Reads the threads for each stage that has begun since the last call. The target must be frozen or idle. */
static void record_stages(TimedRequest *timed, int64_t at_ns) {
    const Target *target = timed->side->target;
    while (timed->activity && timed->recorded_stage < timed->stage) {
        Stage stage = ++timed->recorded_stage;
        if (!timed->activity->times_only)
            timed->activity->at_stage[stage] = target->kind->freezer->activity(target);
        timed->activity->at_ns[stage] = at_ns;
    }
}

/* The target's CPU time so far, or 0 if it cannot be read. It is not read for a sliced request either, since
 * those give no absolute figures. */
static int64_t cpu_ns(const TimedRequest *timed) {
    return timed->sample.sliced || timed->side->target->detached
               ? 0
               : process_tree_cpu_ns(&timed->side->target->child.tree);
}

static void begin(TimedRequest *timed) {
    log_limit(&timed->side->target->log);
    record_stages(timed, 0);
    timed->cpu_before_ns = cpu_ns(timed);
    timed->sample.sent = clock_timestamp();
    timed->submitted = true;
    timed->paused = false;
    running_target_thaw(timed->side);
}

/* The target runs during the pause, since its own timers must be free to unload the model. */
static bool leave_idle(TimedRequest *timed, Error *err) {
    RunningTarget *side = timed->side;
    if (timed->request->pause_s <= 0 || timed->sample.warmup)
        return true;
    running_target_thaw(side);
    return running_target_idle(side, running_target_now_ns(side) + s_to_ns(timed->request->pause_s), err);
}

static bool submit(TimedRequest *timed, Error *err) {
    RunningTarget *side = timed->side;
    Target *target = side->target;
    if (!leave_idle(timed, err))
        return false;
    /* Preparing a request can make a server work, so it is done before the request's clock starts. */
    if (target->kind->concurrency) {
        if (!running_target_prepare(side, timed->request, err))
            return false;
        if (timed->activity)
            running_target_freeze(side, !timed->activity->times_only);
    }
    begin(timed);
    bool ok = target->kind->submit(target, timed->request, &timed->zero_ns, err);
    timed->heard_ns = timed->zero_ns;
    return ok || running_target_abandon(side, err);
}

/* `now_ns` must be read before the thaw, because a thread that wakes can take tokpace's CPU for milliseconds.
 */
static void resume(TimedRequest *timed, int64_t now_ns) {
    timed->zero_ns += now_ns - timed->paused_ns;
    timed->heard_ns += now_ns - timed->paused_ns;
    timed->paused = false;
    running_target_thaw(timed->side);
}

static Timeout timeout_of(const TimedRequest *timed) {
    const Request *request = timed->request;
    const Target *target = timed->side->target;
    size_t tokens = timed->sample.tokens;
    /* The tokens that the target may work through before it sends anything. A server need not stream, so for
     * a server they include the whole reply. */
    size_t silent_tokens = 0;
    if (!tokens) {
        silent_tokens = request->prompt_tokens + request->context_tokens;
        if (target->kind->concurrency)
            silent_tokens += request->max_tokens;
    }
    double limit_s = target_timeout_s(target, silent_tokens);
    /* A one-shot command is silent while it loads, warms up and does all of its work. */
    if (target->kind->one_shot && target->timeout_s <= 0)
        limit_s = target_start_timeout_s(target) +
                  target_timeout_s(target, 2 * silent_tokens + 4 * request->max_tokens);
    const char *ending =
        target->kind == &DRIVER_KIND ? "\"done\":true after its last token" : "end after its last token";
    return (Timeout){tokens < request->max_tokens ? "token" : ending, limit_s, timed->heard_ns};
}

static void end(TimedRequest *timed) {
    timed->sample.cpu_ns = cpu_ns(timed) - timed->cpu_before_ns;
    timed->sample.cpu_window_ns = running_target_now_ns(timed->side) - timed->zero_ns;
    timed->stage = STAGE_DONE;
}

/* A failed request still gives a sample if it asked for log probabilities, which a server need not support,
 * or if its reply was empty and the comparison is going to judge that. */
static bool is_failure_allowed(const TimedRequest *timed, const Event *failure) {
    return timed->sample.asks_logprobs ||
           (timed->side->empty_reply == EMPTY_REPLY_IS_SAMPLE && (failure->flags & SAMPLE_NO_TOKENS));
}

static void end_without_reply(TimedRequest *timed, const Event *failure) {
    Sample *sample = &timed->sample;
    sample->validity = reply_check(timed->request, "", NULL);
    if (!sample->arrival_count)
        sample_add_arrival(sample, failure->at_ns - timed->zero_ns, 1);
    event_record(&(Event){.kind = EVENT_DONE, .flags = failure->flags}, timed->zero_ns, sample);
    end(timed);
}

static bool handle_event(TimedRequest *timed, const Event *event, Error *err) {
    RunningTarget *side = timed->side;
    timed->heard_ns = event->at_ns;
    /* This comes first, because recording the end of a reply drops most of its text. */
    if (event->kind == EVENT_DONE && timed->request->embeds)
        timed->sample.validity = event->validity;
    else if (event->kind == EVENT_DONE)
        timed->sample.validity =
            reply_check(timed->request, event->answer ? event->answer : buf_text(&timed->sample.output.kept),
                        event->calls);
    event_record(event, timed->zero_ns, &timed->sample);
    if (event->kind == EVENT_START) {
        timed->zero_ns = event->at_ns;
        timed->cpu_before_ns = cpu_ns(timed);
        timed->stage = STAGE_PROMPT;
    } else if (event->kind == EVENT_TOKENS) {
        timed->stage = STAGE_GENERATION;
    } else if (event->kind == EVENT_DONE) {
        end(timed);
    } else if (event->kind == EVENT_FAILED && is_failure_allowed(timed, event)) {
        end_without_reply(timed, event);
    } else if (event->kind == EVENT_FAILED) {
        error_set(err, "a request failed: %s%s", event->text,
                  timed->sample.sliced ? ". It ran in turns, which --pairing alternating avoids" : "");
        if (event->refused)
            err->kind = ERROR_REFUSED;
        return running_target_abandon_refusing(side, err);
    }
    return true;
}

/* As timed_request_run, once any earlier requests have been sent. */
static bool run_own(TimedRequest *timed, int64_t turn_ns, Error *err) {
    if (!timed->submitted && !submit(timed, err))
        return false;
    int64_t now_ns = running_target_now_ns(timed->side), until_ns = turn_ns ? now_ns + turn_ns : INT64_MAX;
    if (timed->paused)
        resume(timed, now_ns);
    /* Once the stage has changed, nothing more is waited for. The events that came in the same read are still
     * handled before the pause, since they carry that read's time. */
    for (Stage stage = timed->stage; timed->stage != STAGE_DONE;) {
        Event event;
        if (!running_target_await(timed->side, timeout_of(timed), timed->stage == stage ? until_ns : 0,
                                  &event, err))
            return false;
        if (event.kind == EVENT_NONE)
            break;
        if (!handle_event(timed, &event, err))
            return false;
    }
    return true;
}

/* Sends each earlier request whole, and keeps its record in the sample. */
static bool run_earlier(TimedRequest *timed, Error *err) {
    Sample *sample = &timed->sample;
    bool ok = true;
    while (ok && sample->earlier_count < timed->request->earlier_count) {
        TimedRequest step;
        timed_request_init(&step, timed->side, &timed->request->earlier[sample->earlier_count], (Sample){0});
        while (ok && step.stage != STAGE_DONE)
            ok = run_own(&step, 0, err);
        *PUSH(sample->earlier, sample->earlier_count) = step.sample;
    }
    timed->side->last_request_sliced = ok && sample->sliced;
    if (!timed->request->context)
        timed->stage = STAGE_PROMPT;
    return ok;
}

bool timed_request_run(TimedRequest *timed, int64_t turn_ns, Error *err) {
    if (timed->sample.earlier_count < timed->request->earlier_count)
        return run_earlier(timed, err);
    return run_own(timed, turn_ns, err);
}

void timed_request_pause(TimedRequest *timed) {
    if (timed->paused)
        return;
    timed->paused = true;
    timed->paused_ns = running_target_now_ns(timed->side);
    running_target_freeze(timed->side, timed->activity && !timed->activity->times_only);
    if (timed->submitted)
        record_stages(timed, timed->paused_ns - timed->zero_ns);
}

/* The target's peak memory. Repeating a request seldom raises the peak, so among quick requests it is read
 * only four times a second. */
static int64_t peak_bytes(RunningTarget *side, const Sample *sample, const Result *result) {
    const Sample *previous = result->sample_count ? &result->samples[result->sample_count - 1] : NULL;
    if (previous && !previous->warmup && previous->start == sample->start &&
        running_target_now_ns(side) - side->peak_read_ns < NS_PER_S / 4)
        return previous->rss_bytes;
    side->peak_read_ns = running_target_now_ns(side);
    return process_tree_peak_bytes(&side->target->child.tree);
}

void timed_request_finish(TimedRequest *timed, Result *result) {
    RunningTarget *side = timed->side;
    Sample *sample = &timed->sample;
    side->served++;
    /* Some engines start their worker processes only on the first request, or one for each load of a model.
     */
    if (side->served == 1 || timed->request->may_reload)
        child_scan(&side->target->child);
    if (side->served == 1) {
        bool is_known = !target_is_url(side->target) && !side->target->kind->one_shot &&
                        side->target->clock->resumes == side->measuring->resumes;
        const Sample *first = sample->earlier_count ? sample->earlier : sample;
        side->first_request_ns = is_known ? first->arrivals[first->arrival_count - 1].at_ns : 0;
    }
    sample->first_request_ns = side->first_request_ns;
    sample->rss_bytes = side->target->detached ? 0 : peak_bytes(side, sample, result);
    /* A suspension between the previous request and this one spoils the sample too: it leaves the target
     * cold, and may separate the two halves of a pair. */
    sample->suspended = !sample->warmup && side->target->clock->resumes != side->measuring->resumes;
    sample->warmup |= sample->suspended;
    side->measuring->resumes = side->target->clock->resumes;
    *PUSH(result->samples, result->sample_count) = *sample;
    *sample = (Sample){0};
}

void timed_request_release(TimedRequest *timed) {
    sample_release(&timed->sample);
}

/* Under load, one sample is a round of requests. If the case's first warm-up round serves none, that is an
 * error. */
static bool run_round(TimedRequest *timed, const Case *spec, bool first, Error *err) {
    LoadRound round;
    bool ok = load_round_prepare(&round, timed->side, spec, timed->sample.prompt, err);
    if (ok) {
        begin(timed);
        timed->zero_ns = running_target_now_ns(timed->side);
        ok = load_round_run(&round, &timed->sample, first && timed->sample.warmup, err);
        end(timed);
    }
    load_round_release(&round);
    return ok;
}

bool timed_request_whole(RunningTarget *side, const Case *spec, Sample sample, ThreadActivity *activity,
                         Result *result, Error *err) {
    if (!result->sample_count && !support_check(side, spec, err))
        return running_target_abandon_refusing(side, err);
    Request request = measure_context_request(side->measuring, spec, sample.prompt);
    request.logprobs = sample.asks_logprobs ? LIKELIEST_TOKENS : 0;
    TimedRequest timed;
    timed_request_init(&timed, side, &request, sample);
    timed.activity = activity;
    bool ok = !case_is_under_load(spec) || run_round(&timed, spec, !result->sample_count, err);
    while (ok && timed.stage != STAGE_DONE) {
        ok = timed_request_run(&timed, 0, err);
        if (ok && activity)
            timed_request_pause(&timed);
    }
    if (ok && !result->sample_count && !support_check_sample(spec, &timed.sample, err))
        ok = running_target_abandon_refusing(side, err);
    if (ok && spec->endurance && !side->target->detached)
        timed.sample.private_bytes = process_tree_private_bytes(&side->target->child.tree);
    if (ok)
        timed_request_finish(&timed, result);
    timed_request_release(&timed);
    request_release(&request);
    return ok;
}
