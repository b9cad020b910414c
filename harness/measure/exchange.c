#include "harness/measure/exchange.h"

#include "common/base/alloc.h"
#include "harness/measure/load.h"

/* The most that OpenAI's completions route gives. */
enum { LIKELIEST_TOKENS = 5 };

void exchange_init(Exchange *exchange, Side *side, const Request *request, Sample sample) {
    sample.start = side->starts - 1;
    sample.prompt = request->number;
    sample.load_ns = side->load_suspended ? -1 : side->load_ns;
    *exchange = (Exchange){.side = side,
                           .request = request,
                           .sample = sample,
                           .stage = request->context ? STAGE_FILL : STAGE_PROMPT};
    side->sliced = sample.sliced;
}

static void note_stages(Exchange *exchange, int64_t at_ns) {
    const Target *target = exchange->side->target;
    while (exchange->watch && exchange->watched < exchange->stage) {
        Stage stage = ++exchange->watched;
        if (!exchange->watch->rough)
            exchange->watch->activity[stage] = target->kind->freezer->activity(target);
        exchange->watch->at_ns[stage] = at_ns;
    }
}

/* A sliced request gives no absolute figures, so reading it would be waste. */
static int64_t cpu_ns(const Exchange *exchange) {
    return exchange->sample.sliced || exchange->side->target->detached
               ? 0
               : process_tree_cpu_ns(&exchange->side->target->child.tree);
}

static void begin(Exchange *exchange) {
    log_limit(&exchange->side->target->log);
    note_stages(exchange, 0);
    exchange->cpu_before_ns = cpu_ns(exchange);
    exchange->sample.sent = clock_timestamp();
    exchange->submitted = true;
    side_thaw(exchange->side);
}

static bool submit(Exchange *exchange, Error *err) {
    Side *side = exchange->side;
    Target *target = side->target;
    /* The server's work for that is no part of the request. */
    if (target->kind->concurrency) {
        if (!side_prepare(side, exchange->request, err))
            return false;
        if (exchange->watch)
            side_freeze(side, !exchange->watch->rough);
    }
    begin(exchange);
    bool ok = target->kind->submit(target, exchange->request, &exchange->zero_ns, err);
    exchange->heard_ns = exchange->zero_ns;
    return ok || side_abandon(side, err);
}

/* The clock is read first: a thread that wakes can take this process's CPU for milliseconds. */
static void resume(Exchange *exchange, int64_t now_ns) {
    exchange->zero_ns += now_ns - exchange->paused_ns;
    exchange->heard_ns += now_ns - exchange->paused_ns;
    exchange->paused = false;
    side_thaw(exchange->side);
}

static Patience patience_of(const Exchange *exchange) {
    const Request *request = exchange->request;
    size_t tokens = exchange->sample.tokens,
           unread = tokens ? 0 : request->prompt_tokens + request->context_tokens;
    const Target *target = exchange->side->target;
    /* A server may not stream. */
    unread += !tokens && target->kind->concurrency ? request->max_tokens : 0;
    /* A one-shot command is silent while it loads, warms up and does all of its work. */
    double limit_s = target->kind->one_shot && target->timeout_s <= 0
                         ? target_start_patience_s(target) +
                               target_patience_s(target, 2 * unread + 4 * request->max_tokens)
                         : target_patience_s(target, unread);
    const char *ending =
        target->kind == &DRIVER_KIND ? "\"done\":true after its last token" : "end after its last token";
    return (Patience){tokens < request->max_tokens ? "token" : ending, limit_s, exchange->heard_ns};
}

static void end(Exchange *exchange) {
    exchange->sample.cpu_ns = cpu_ns(exchange) - exchange->cpu_before_ns;
    exchange->sample.cpu_window_ns = side_now_ns(exchange->side) - exchange->zero_ns;
    exchange->stage = STAGE_DONE;
}

/* A server need not support log probabilities. */
static bool is_excused(const Exchange *exchange, const Event *failure) {
    return exchange->sample.asks_logprobs ||
           (exchange->side->may_be_empty && (failure->marks & MARK_NO_TOKENS));
}

static void end_without_reply(Exchange *exchange, const Event *failure) {
    Sample *sample = &exchange->sample;
    if (!sample->arrival_count)
        sample_add_arrival(sample, failure->at_ns - exchange->zero_ns, 1);
    event_record(&(Event){.kind = EVENT_DONE, .marks = failure->marks}, exchange->zero_ns, sample);
    end(exchange);
}

static bool take(Exchange *exchange, const Event *event, Error *err) {
    Side *side = exchange->side;
    exchange->heard_ns = event->at_ns;
    event_record(event, exchange->zero_ns, &exchange->sample);
    if (event->kind == EVENT_START) {
        exchange->zero_ns = event->at_ns;
        exchange->cpu_before_ns = cpu_ns(exchange);
        exchange->stage = STAGE_PROMPT;
    } else if (event->kind == EVENT_TOKENS) {
        exchange->stage = STAGE_GENERATION;
    } else if (event->kind == EVENT_DONE) {
        end(exchange);
    } else if (event->kind == EVENT_FAILED && is_excused(exchange, event)) {
        end_without_reply(exchange, event);
    } else if (event->kind == EVENT_FAILED) {
        error_set(err, "a request failed: %s%s", event->text,
                  side->sliced ? ". It ran in turns, which --pairing alternating avoids" : "");
        side->refused = true;
        return side_abandon(side, err);
    }
    return true;
}

bool exchange_run(Exchange *exchange, int64_t turn_ns, Error *err) {
    if (!exchange->submitted && !submit(exchange, err))
        return false;
    int64_t now_ns = side_now_ns(exchange->side), until_ns = turn_ns ? now_ns + turn_ns : INT64_MAX;
    if (exchange->paused)
        resume(exchange, now_ns);
    /* Events that came in one read are all taken before a pause, since they carry that read's time. */
    for (Stage stage = exchange->stage; exchange->stage != STAGE_DONE;) {
        Event event;
        if (!side_await(exchange->side, patience_of(exchange), exchange->stage == stage ? until_ns : 0,
                        &event, err))
            return false;
        if (event.kind == EVENT_NONE)
            break;
        if (!take(exchange, &event, err))
            return false;
    }
    return true;
}

void exchange_pause(Exchange *exchange) {
    if (exchange->paused)
        return;
    exchange->paused = true;
    exchange->paused_ns = side_now_ns(exchange->side);
    side_freeze(exchange->side, exchange->watch && !exchange->watch->rough);
    note_stages(exchange, exchange->paused_ns - exchange->zero_ns);
}

/* The same request again seldom raises the peak, so a quick run of them reads it only now and then. */
static int64_t peak_bytes(Side *side, const Sample *sample, const Result *result) {
    const Sample *previous = result->sample_count ? &result->samples[result->sample_count - 1] : NULL;
    if (previous && !previous->warmup && previous->start == sample->start &&
        side_now_ns(side) - side->peak_read_ns < NS_PER_S / 4)
        return previous->rss_bytes;
    side->peak_read_ns = side_now_ns(side);
    return process_tree_peak_bytes(&side->target->child.tree);
}

void exchange_finish(Exchange *exchange, Result *result) {
    Side *side = exchange->side;
    Sample *sample = &exchange->sample;
    /* Some engines start their workers on the first request. */
    if (!side->served++) {
        child_scan(&side->target->child);
        bool is_known = !target_is_url(side->target) && !side->target->kind->one_shot &&
                        side->target->clock->resumes == side->bench->resumes;
        side->first_request_ns = is_known ? sample->arrivals[sample->arrival_count - 1].at_ns : 0;
    }
    sample->first_request_ns = side->first_request_ns;
    sample->rss_bytes = side->target->detached ? 0 : peak_bytes(side, sample, result);
    /* A suspension since the last request counts too, since it leaves this one cold and its pair apart. */
    sample->suspended = !sample->warmup && side->target->clock->resumes != side->bench->resumes;
    sample->warmup |= sample->suspended;
    side->bench->resumes = side->target->clock->resumes;
    *PUSH(result->samples, result->sample_count) = *sample;
    *sample = (Sample){0};
}

void exchange_release(Exchange *exchange) {
    sample_release(&exchange->sample);
}

static bool run_round(Exchange *exchange, const Case *spec, bool first, Error *err) {
    LoadRound round;
    bool ok = load_prepare(&round, exchange->side, spec, exchange->sample.prompt, err);
    if (ok) {
        begin(exchange);
        exchange->zero_ns = side_now_ns(exchange->side);
        ok = load_run(&round, &exchange->sample, first && exchange->sample.warmup, err);
        end(exchange);
    }
    load_release(&round);
    return ok;
}

bool exchange_whole(Side *side, const Case *spec, Sample sample, Watch *watch, Result *result, Error *err) {
    Request request = bench_request(side->bench, spec, sample.prompt);
    request.logprobs = sample.asks_logprobs ? LIKELIEST_TOKENS : 0;
    Exchange exchange;
    exchange_init(&exchange, side, &request, sample);
    exchange.watch = watch;
    bool ok = !case_is_under_load(spec) || run_round(&exchange, spec, !result->sample_count, err);
    while (ok && exchange.stage != STAGE_DONE)
        if ((ok = exchange_run(&exchange, 0, err)) && watch)
            exchange_pause(&exchange);
    if (ok && spec->endurance && !side->target->detached)
        exchange.sample.private_bytes = process_tree_private_bytes(&side->target->child.tree);
    if (ok)
        exchange_finish(&exchange, result);
    exchange_release(&exchange);
    request_release(&request);
    return ok;
}
