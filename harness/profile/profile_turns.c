#include "harness/profile/profile_turns.h"

#include "common/util/alloc.h"
#include "harness/measure/timed_request.h"

#define SLICE_NS (10 * NS_PER_MS)
/* How often a whole request looks at the deadline. */
#define WATCH_NS (200 * NS_PER_MS)

static Profile *profile_of(const TurnLog *log, Stage stage) {
    if (stage == STAGE_FILL)
        return NULL;
    if (log->profiles[PROFILED_MIXED])
        return log->profiles[PROFILED_MIXED];
    return log->profiles[stage == STAGE_PROMPT ? PROFILED_PROMPT : PROFILED_GENERATION];
}

/* Notes a turn that ends now. The sides' clock leaves out suspensions, and the monotonic clock does not. */
static void add_turn(TurnLog *log, size_t side, Profile *profile, int64_t from_ns, bool is_slice) {
    int64_t length_ns = running_target_now_ns(log->sides) - from_ns, to_ns = clock_now_ns();
    if (profile && length_ns > 0)
        *PUSH(log->turns, log->turn_count) = (Turn){to_ns - length_ns, to_ns, side, profile, is_slice, NULL};
}

/* The first token belongs to the prompt, as do any that came with it. */
static void add_tokens(const TurnLog *log, size_t side, const Sample *sample) {
    double first = sample->arrival_count ? (double)sample->arrivals->tokens : 0;
    size_t read = sample->prompt_tokens ? sample->prompt_tokens : log->profiled->spec.prompt_tokens;
    const double tokens[PROFILED_PHASES] = {
        [PROFILED_PROMPT] = (double)MAX(read - MIN(sample->cached_tokens, read), 1),
        [PROFILED_GENERATION] = (double)sample->tokens - first,
        [PROFILED_MIXED] = (double)sample->tokens,
    };
    for (ProfilePhase phase = 0; phase < PROFILED_PHASES; phase++)
        if (log->profiles[phase])
            profile_add_tokens(log->profiles[phase], side, tokens[phase],
                               sample->round ? (double)sample->round->count : 1);
}

static bool take_turn(TurnLog *log, size_t side, TimedRequest *timed, bool is_slice, Error *err) {
    int64_t from_ns = running_target_now_ns(log->sides);
    if (from_ns > log->deadline_ns)
        return FAIL(err, "its time ran out");
    Stage stage = timed->stage;
    bool was_submitted = timed->submitted;
    if (!timed_request_run(timed, is_slice && stage != STAGE_FILL ? SLICE_NS : WATCH_NS, err))
        return false;
    if (is_slice)
        timed_request_pause(timed);
    /* What a server does to prepare a request comes before the request's clock starts. */
    add_turn(log, side, profile_of(log, stage), was_submitted ? from_ns : MAX(from_ns, timed->zero_ns),
             is_slice);
    return true;
}

static void end_request(const TurnLog *log, size_t side, TimedRequest *timed, bool ok) {
    if (ok)
        add_tokens(log, side, &timed->sample);
    timed_request_release(timed);
}

static bool send_round(TurnLog *log, size_t side, size_t number, Error *err) {
    Result spare = {0};
    bool ok = timed_request_whole(&log->sides[side], &log->profiled->spec, (Sample){.prompt = number}, NULL,
                                  &spare, err);
    if (ok) {
        add_turn(log, side, log->profiles[PROFILED_MIXED],
                 running_target_now_ns(log->sides) - spare.samples->cpu_window_ns, false);
        add_tokens(log, side, spare.samples);
        sample_release(spare.samples);
    }
    free(spare.samples);
    return ok;
}

static bool send_request(TurnLog *log, size_t side, size_t number, Error *err) {
    Request request = measure_context_request(log->sides->measuring, &log->profiled->spec, number);
    TimedRequest timed;
    timed_request_init(&timed, &log->sides[side], &request, (Sample){0});
    bool ok = true;
    while (ok && timed.stage != STAGE_DONE)
        ok = take_turn(log, side, &timed, false, err);
    end_request(log, side, &timed, ok);
    request_release(&request);
    return ok;
}

bool turns_send_whole(TurnLog *log, size_t side, size_t number, Error *err) {
    bool ok = case_is_under_load(&log->profiled->spec) ? send_round(log, side, number, err)
                                                       : send_request(log, side, number, err);
    if (log->freezes)
        running_target_freeze(&log->sides[side], false);
    return ok;
}

bool turns_send_sliced(TurnLog *log, size_t first, size_t number, Error *err) {
    Request request = measure_context_request(log->sides->measuring, &log->profiled->spec, number);
    TimedRequest pair[2];
    for (size_t side = BASE; side <= HEAD; side++)
        timed_request_init(&pair[side], &log->sides[side], &request, (Sample){.sliced = true});
    bool ok = true;
    /* The side that is a stage ahead waits, so that both meet the same noise in each phase. */
    for (size_t side = first; ok && MIN(pair[BASE].stage, pair[HEAD].stage) != STAGE_DONE; side = 1 - side)
        if (pair[side].stage <= pair[1 - side].stage)
            ok = take_turn(log, side, &pair[side], true, err);
    for (size_t side = BASE; side <= HEAD; side++)
        end_request(log, side, &pair[side], ok);
    request_release(&request);
    return ok;
}
