#include "harness/measure/load_round.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/rng.h"
#include "suites/workload/workload.h"

/* At a fixed concurrency, the first requests are due this far apart, since no client can send them all at one
 * moment. */
#define RAMP_NS (NS_PER_MS / 2)

/* The timeout allows for a server that reads up to this many prompts before it sends any token. */
enum { MOST_READ_TOGETHER = 8 };

bool load_round_prepare(LoadRound *round, RunningTarget *side, const Case *spec, size_t first, Error *err) {
    size_t count = case_requests(spec);
    *round =
        (LoadRound){.side = side, .spec = spec, .requests = xcalloc(count, sizeof(Request)), .count = count};
    /* Every target's connections stay open while the others are measured. */
    host_allow_descriptors(side->measuring->run->target_count *
                           (spec->load.concurrency ? spec->load.concurrency : count));
    bool ok = true;
    for (size_t i = 0; ok && i < count; i++) {
        round->requests[i] =
            case_round_request(spec, side->measuring->prompts, side->measuring->run->seed, first, i);
        if (round->requests[i].is_private)
            log_begin_private(&side->target->log);
        ok = !side->target->kind->concurrency || running_target_prepare(side, &round->requests[i], err);
    }
    return ok;
}

/* At a fixed rate, all requests are scheduled here, with exponential gaps as in a Poisson process. At a fixed
 * concurrency only the first ones are, and each later one is due when another ends. */
static void schedule(LoadRound *round) {
    const Load *load = &round->spec->load;
    Rng rng = {round->requests->seed};
    round->scheduled = load->concurrency ? load->concurrency : round->count;
    Attempt *attempts = round->record->attempts;
    for (size_t i = 1; load->keeps_times && i < round->count; i++)
        attempts[i].due_ns = round->requests[i].due_ns;
    for (size_t i = 1; !load->keeps_times && i < round->scheduled; i++)
        attempts[i].due_ns = attempts[i - 1].due_ns +
                             (load->concurrency ? RAMP_NS : s_to_ns(-log1p(-rng_unit(&rng)) / load->rate));
    if (!load->holds_rate || round->count < 2)
        return;
    /* This is a Poisson process that is known to have had just these requests in that time. */
    double scale = (double)(round->count - 1) / load->rate / ns_to_s(attempts[round->count - 1].due_ns);
    for (size_t i = 1; i < round->count; i++)
        attempts[i].due_ns = s_to_ns(scale * ns_to_s(attempts[i].due_ns));
}

/* When the next request is due, or INT64_MAX if that is not known yet. */
static int64_t next_due_ns(const LoadRound *round) {
    return round->sent < round->scheduled ? round->began_ns + round->record->attempts[round->sent].due_ns
                                          : INT64_MAX;
}

static bool send_next(LoadRound *round, Error *err) {
    Target *target = round->side->target;
    int64_t sent_ns = 0, due_ns = next_due_ns(round);
    if (!target->kind->submit(target, &round->requests[round->sent], &sent_ns, err))
        return running_target_abandon(round->side, err);
    /* A server with nothing in flight had no reason to send anything. */
    if (round->sent == round->ended)
        round->heard_ns = sent_ns;
    round->unread++;
    round->record->attempts[round->sent++].late_ns = sent_ns - due_ns;
    return true;
}

static void fail(LoadRound *round, Attempt *attempt, char *reason) {
    sample_release(&attempt->sample);
    attempt->failure = reason;
    round->record->failed++;
}

static void end(LoadRound *round, Attempt *attempt, int64_t at_ns) {
    attempt->ended = true;
    round->ended++;
    if (round->scheduled == round->count)
        return;
    Attempt *next = &round->record->attempts[round->scheduled++];
    next->due_ns = MAX(at_ns - round->began_ns, next[-1].due_ns);
}

static void handle_event(LoadRound *round, const Event *event) {
    Attempt *attempt = &round->record->attempts[event->request - round->requests->number];
    round->heard_ns = event->at_ns;
    if (event->kind == EVENT_DONE)
        round->stalled = false;
    if (!attempt->sample.arrival_count && event->kind != EVENT_START)
        round->unread--;
    event_record(event, round->began_ns + attempt->due_ns, &attempt->sample);
    if (event->kind == EVENT_FAILED)
        fail(round, attempt, xstrdup(event->text));
    if (event->kind == EVENT_DONE || event->kind == EVENT_FAILED)
        end(round, attempt, event->at_ns);
}

/* Fails the requests in flight after a stall; a second stall in a row is an error. One request may wait long
 * in a busy server's queue, so the server has stalled only if all of its requests are silent. */
static bool handle_stall(LoadRound *round, double timeout_s, Error *err) {
    RunningTarget *side = round->side;
    if (!side->target->kind->concurrency) {
        error_set(err, "timed out: it hangs, with no token for %g s. If it is only slow, raise --timeout",
                  timeout_s);
        return running_target_abandon(side, err);
    }
    if (round->stalled) {
        error_set(err,
                  "timed out: it hangs, with no token for %g s, twice in a row. If it is only slow, raise "
                  "--timeout",
                  timeout_s);
        return running_target_abandon_refusing(side, err);
    }
    side->target->kind->concurrency->cancel(side->target);
    round->stalled = true;
    round->unread = 0;
    for (Attempt *each = round->record->attempts; each < round->record->attempts + round->sent; each++)
        if (!each->ended) {
            fail(round, each, xprintf("stalled: the server sent nothing for %g s", timeout_s));
            end(round, each, running_target_now_ns(side));
        }
    return true;
}

static bool run_all(LoadRound *round, Error *err) {
    RunningTarget *side = round->side;
    const Case *spec = round->spec;
    while (round->ended < round->count) {
        size_t in_flight = round->sent - round->ended;
        double timeout_s = target_timeout_s(side->target, MIN(round->unread, MOST_READ_TOGETHER) *
                                                              (spec->prompt_tokens + spec->tokens));
        int64_t stalled_ns = in_flight ? round->heard_ns + s_to_ns(timeout_s) : INT64_MAX,
                until_ns = MIN(next_due_ns(round), stalled_ns);
        Event event;
        /* The timeout is set beyond `until_ns` so that it never fires, since a stall is handled below. */
        if (!running_target_await(
                side, (Timeout){"token", ns_to_s(until_ns - round->heard_ns) + 1, round->heard_ns}, until_ns,
                &event, err))
            return false;
        bool ok = true;
        if (event.kind != EVENT_NONE)
            handle_event(round, &event);
        else if (until_ns == stalled_ns)
            ok = handle_stall(round, timeout_s, err);
        else
            ok = send_next(round, err);
        if (!ok)
            return false;
    }
    return true;
}

/* Gives the round's sample one arrival, with all the tokens, at the time of the last token. */
static void add_up(const LoadRound *round, Sample *sample) {
    int64_t last_ns = 0;
    size_t tokens = 0;
    for (const Attempt *each = round->record->attempts; each < round->record->attempts + round->count;
         each++) {
        const Sample *own = &each->sample;
        if (each->failure)
            continue;
        last_ns = MAX(last_ns, each->due_ns + own->arrivals[own->arrival_count - 1].at_ns);
        tokens += own->tokens;
        sample->flags |= own->flags;
        sample->prompt_tokens = MAX(sample->prompt_tokens, own->prompt_tokens);
    }
    sample_add_arrival(sample, tokens ? last_ns : running_target_now_ns(round->side) - round->began_ns,
                       tokens);
}

bool load_round_run(LoadRound *round, Sample *sample, bool must_serve, Error *err) {
    RunningTarget *side = round->side;
    Clock *clock = side->target->clock;
    Round *record = sample->round = round->record = xcalloc(1, sizeof *record);
    *record = (Round){.attempts = xcalloc(round->count, sizeof(Attempt)), .count = round->count};
    schedule(round);
    int64_t cpu_before_ns = clock->own_cpu_ns(clock);
    round->heard_ns = round->began_ns = running_target_now_ns(side);
    if (!run_all(round, err))
        return false;
    record->client_share = (double)(clock->own_cpu_ns(clock) - cpu_before_ns) /
                           (double)MAX(running_target_now_ns(side) - round->began_ns, 1);
    add_up(round, sample);
    if (!must_serve || record->failed < record->count)
        return true;
    error_set(err, "every request of the warm-up failed: %s", record->attempts->failure);
    return running_target_abandon_refusing(side, err);
}

void load_round_release(LoadRound *round) {
    for (size_t i = 0; i < round->count; i++)
        request_release(&round->requests[i]);
    free(round->requests);
}
