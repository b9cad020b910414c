#include "harness/measure/exchange.h"

#include "common/base/alloc.h"

#define SILENCE_PATIENCE_S 60.0
/* Added before the first token, for each token to be read: a large model on a CPU manages about 10 a second.
 */
#define PATIENCE_PER_TOKEN_S 0.25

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
    return exchange->sample.sliced ? 0 : process_tree_cpu_ns(&exchange->side->target->child.tree);
}

static bool submit(Exchange *exchange, Error *err) {
    Side *side = exchange->side;
    Target *target = side->target;
    log_limit(&target->log);
    note_stages(exchange, 0);
    exchange->cpu_before_ns = cpu_ns(exchange);
    exchange->sample.sent = clock_timestamp();
    exchange->submitted = true;
    side_thaw(side);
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
    return (Patience){tokens < request->max_tokens ? "token" : "\"done\":true after its last token",
                      SILENCE_PATIENCE_S + PATIENCE_PER_TOKEN_S * (double)unread, exchange->heard_ns};
}

static void take(Exchange *exchange, const Event *event) {

    Sample *sample = &exchange->sample;
    exchange->heard_ns = event->at_ns;
    if (event->kind == EVENT_START) {
        exchange->zero_ns = event->at_ns;
        exchange->cpu_before_ns = cpu_ns(exchange);
        exchange->stage = STAGE_PROMPT;
    } else if (event->kind == EVENT_TOKENS) {
        sample_add_arrival(sample, event->at_ns - exchange->zero_ns, event->tokens);
        buf_puts(&exchange->output, event->text);
        exchange->stage = STAGE_GENERATION;
    } else if (event->kind == EVENT_DONE) {
        sample->cpu_ns = cpu_ns(exchange) - exchange->cpu_before_ns;
        sample->cpu_window_ns = side_now_ns(exchange->side) - exchange->zero_ns;
        sample->prompt_tokens = event->prompt_tokens;
        /* The engine's own timers ran on through the other side's turns. */
        sample->phases_ns = event->details && !sample->sliced ? cJSON_Duplicate(event->details, true) : NULL;
        exchange->stage = STAGE_DONE;
    }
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
        take(exchange, &event);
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
    if (!side->served++)
        child_scan(&side->target->child);
    sample->output = hash_bytes(buf_text(&exchange->output), exchange->output.length);
    sample->rss_bytes = peak_bytes(side, sample, result);
    /* A suspension since the last request counts too, since it leaves this one cold and its pair apart. */
    sample->suspended = !sample->warmup && side->target->clock->resumes != side->bench->resumes;
    sample->warmup |= sample->suspended;
    side->bench->resumes = side->target->clock->resumes;
    *PUSH(result->samples, result->sample_count) = *sample;
    *sample = (Sample){0};
}

void exchange_release(Exchange *exchange) {
    sample_release(&exchange->sample);
    buf_release(&exchange->output);
}

bool exchange_whole(Side *side, const Request *request, Sample sample, Watch *watch, Result *result,
                    Error *err) {
    Exchange exchange;
    exchange_init(&exchange, side, request, sample);
    exchange.watch = watch;
    bool ok = true;
    while (ok && exchange.stage != STAGE_DONE)
        if ((ok = exchange_run(&exchange, 0, err)) && watch)
            exchange_pause(&exchange);
    if (ok)
        exchange_finish(&exchange, result);
    exchange_release(&exchange);
    return ok;
}
