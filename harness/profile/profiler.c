#include "harness/profile/profiler.h"

#include <math.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/rng.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/measure/timed_request.h"
#include "harness/profile/gpu_samples.h"
#include "harness/profile/profile_turns.h"
#include "reports/render/wording.h"
#include "results/stats/basic/sequential.h"
#include "results/stats/profile/growth.h"

/* A block's pairs take long enough for the slowdown to add this much, within the two bounds. If restarting is
 * slow they take longer, so that it does not use most of the budget. */
#define ADDED_IN_BLOCK_S 0.08
#define SHORTEST_BLOCK_S 0.1
#define LONGEST_BLOCK_S 0.4
/* The sides are restarted for each block if the budget holds this many blocks even so. */
#define FEWEST_RESTARTED_BLOCKS 8.0
/* The rest of the budget is for stopping the sides, and for reading the change. */
#define SAMPLING_FRACTION 0.92

enum { MOST_PAIRS_IN_BLOCK = 200 };

typedef struct {
    RunningTarget *sides;
    const ProfilePlan *plan;
    PairedProfile *result;
    SampleSource *source;
    TurnLog logs[MOST_PROFILED_CASES];
    bool one_at_a_time, restarts, freezes;
    Rng order;
    size_t leader; /* the side that goes first in this block */
    size_t blocks, lost_blocks;
    double restart_s; /* what starting and warming up both sides took at last */
    int64_t deadline_ns;
} Profiler;

static int64_t now_ns(const Profiler *profiler) {
    return running_target_now_ns(profiler->sides);
}

static double pair_s_of(const Profiler *profiler) {
    double seconds = 0;
    for (size_t i = 0; i < profiler->plan->count; i++)
        seconds += profiler->plan->cases[i].pair_s;
    return seconds;
}

static void stop_both(Profiler *profiler) {
    running_target_stop(&profiler->sides[BASE]);
    running_target_stop(&profiler->sides[HEAD]);
}

static bool warm_up(Profiler *profiler, size_t side, const Case *measured, Error *err) {
    Case spec = case_for_rewarming(measured);
    Result spare = {0};
    bool ok = true;
    for (int64_t i = 0; ok && i < MAX(spec.warmup, 1); i++) {
        Sample sample = {.warmup = true,
                         .prompt = measure_context_reserve(profiler->sides->measuring, &spec)};
        ok = timed_request_whole(&profiler->sides[side], &spec, sample, NULL, &spare, err);
    }
    for (size_t i = 0; i < spare.sample_count; i++)
        sample_release(&spare.samples[i]);
    free(spare.samples);
    return ok;
}

static bool start_side(Profiler *profiler, size_t side, Error *err) {
    if (running_target_is_alive(&profiler->sides[side]))
        return true;
    int64_t began_ns = now_ns(profiler);
    bool ok = running_target_start(&profiler->sides[side], err) &&
              warm_up(profiler, side, &profiler->plan->cases->spec, err);
    if (profiler->freezes)
        running_target_freeze(&profiler->sides[side], false);
    profiler->restart_s += ns_to_s(now_ns(profiler) - began_ns);
    return ok;
}

/* The requests of one case in one block. */
typedef struct {
    size_t first_number, pairs;
} Requests;

static Requests reserve_requests(Profiler *profiler, size_t index, double restart_s) {
    const Case *spec = &profiler->plan->cases[index].spec;
    double block_s = ADDED_IN_BLOCK_S / profiled_case_slowdown(&profiler->plan->cases[index]);
    block_s = fmin(fmax(block_s, SHORTEST_BLOCK_S), LONGEST_BLOCK_S);
    double pairs = fmax(block_s, restart_s / 2) / fmax(pair_s_of(profiler), 1e-4);
    Requests requests = {profiler->sides->measuring->requests,
                         (size_t)fmin(ceil(pairs), MOST_PAIRS_IN_BLOCK)};
    for (size_t i = 0; i < requests.pairs; i++)
        measure_context_reserve(profiler->sides->measuring, spec);
    return requests;
}

enum { BOTH_SIDES = 2 };

/* Sends the requests to `only` one side, or to BOTH_SIDES, and collects their samples. */
static bool sample_case(Profiler *profiler, size_t index, Requests requests, size_t only, bool *is_whole,
                        Error *err) {
    TurnLog *log = &profiler->logs[index];
    profiler->source->record(profiler->source);
    bool ok = true;
    for (size_t i = 0; ok && i < requests.pairs; i++) {
        size_t number = requests.first_number + i * case_requests(&log->profiled->spec);
        size_t first = (profiler->leader + i) % 2;
        if (only != BOTH_SIDES)
            ok = turns_send_whole(log, only, number, err);
        else if (log->profiled->pairing == PAIRING_SLICED && profiler->freezes)
            ok = turns_send_sliced(log, first, number, err);
        else
            ok = turns_send_whole(log, first, number, err) && turns_send_whole(log, 1 - first, number, err);
    }
    const ProcessTree *trees[] = {&profiler->sides[BASE].target->child.tree,
                                  &profiler->sides[HEAD].target->child.tree};
    *is_whole &= profiler->source->collect(profiler->source, log->turns, ok ? log->turn_count : 0, trees);
    free(log->turns);
    log->turns = NULL;
    log->turn_count = 0;
    return ok;
}

static bool sample_block(Profiler *profiler, bool *is_whole, Error *err) {
    size_t count = profiler->plan->count, leader = profiler->leader;
    Requests requests[MOST_PROFILED_CASES];
    for (size_t i = 0; i < count; i++)
        requests[i] = reserve_requests(profiler, i, profiler->restarts ? profiler->restart_s : 0);
    profiler->restart_s = 0;
    bool ok = true;
    for (size_t turn = 0; ok && turn < 2; turn++) {
        size_t side = (leader + turn) % 2;
        ok = start_side(profiler, side, err);
        for (size_t i = 0; ok && profiler->one_at_a_time && i < count; i++)
            ok = sample_case(profiler, i, requests[i], side, is_whole, err);
        if (profiler->one_at_a_time)
            running_target_stop(&profiler->sides[side]);
    }
    for (size_t i = 0; ok && !profiler->one_at_a_time && i < count; i++)
        ok = sample_case(profiler, i, requests[i], BOTH_SIDES, is_whole, err);
    return ok;
}

static bool run_block(Profiler *profiler, Error *err) {
    /* The order is drawn for every second block and reversed for the next, which cancels a steady drift. */
    profiler->leader = profiler->blocks % 2 ? 1 - profiler->leader : rng_below(&profiler->order, 2);
    const Clock *clock = profiler->sides->target->clock;
    size_t resumes = clock->resumes;
    bool is_whole = true, ok = sample_block(profiler, &is_whole, err);
    if (ok && profiler->source->failure)
        ok = FAIL(err, "%s", profiler->source->failure);
    if (ok && profiler->source->needs_restart) {
        stop_both(profiler);
        is_whole = profiler->source->needs_restart = false;
    }
    is_whole &= clock->resumes == resumes;
    profiler->blocks += ok && is_whole;
    profiler->lost_blocks += ok && !is_whole;
    for (size_t i = 0; i < profiler->result->profile_count; i++)
        (ok && is_whole ? profile_end_block : profile_drop_block)(&profiler->result->profiles[i]);
    return ok;
}

/* Analyses the blocks so far, and returns whether every case is settled. */
static bool analyse(Profiler *profiler, bool final) {
    PairedProfile *result = profiler->result;
    for (size_t i = 0; i < result->profile_count; i++)
        result->profiles[i].one_start = !profiler->restarts;
    growths_release(&result->growths);
    result->growths = profile_growths(result->profiles, result->profile_count, final);
    bool all_settled = true;
    for (size_t i = 0; i < profiler->plan->count; i++) {
        const TurnLog *log = &profiler->logs[i];
        for (ProfilePhase phase = 0; phase < PROFILED_PHASES; phase++) {
            const Profile *profile = log->profiles[phase];
            bool has_no_tokens = profile && !profile->blocks && profiler->blocks;
            if (profile && !has_no_tokens &&
                !profile_is_settled(profile, &result->growths, log->profiled->slowdowns[phase]))
                all_settled = false;
        }
    }
    return all_settled;
}

typedef enum { ENDED_SETTLED, ENDED_OUT_OF_BUDGET, ENDED_BY_FAILURE } Ending;

static Ending run_blocks(Profiler *profiler, Error *err) {
    while (profiler->blocks < MOST_PROFILE_BLOCKS) {
        bool is_first = !profiler->blocks && !profiler->lost_blocks;
        int64_t began_ns = now_ns(profiler);
        double left_s = ns_to_s(profiler->deadline_ns - began_ns);
        char *most = duration_text(left_s);
        progress_status(profiler->sides->measuring->progress,
                        "Profiling both sides to find the slower code, at most %s left", most);
        free(most);
        if (!run_block(profiler, err)) {
            /* A side may be in the middle of a request. */
            profiler->sides[BASE].stop_mode = profiler->sides[HEAD].stop_mode = STOP_AT_ONCE;
            return now_ns(profiler) > profiler->deadline_ns ? ENDED_OUT_OF_BUDGET : ENDED_BY_FAILURE;
        }
        double sampling_s = ns_to_s(now_ns(profiler) - began_ns) - profiler->restart_s;
        if (is_first)
            profiler->restarts =
                profiler->one_at_a_time ||
                FEWEST_RESTARTED_BLOCKS * (profiler->restart_s + pair_s_of(profiler)) < left_s;
        if (analyse(profiler, false))
            return ENDED_SETTLED;
        if (profiler->lost_blocks >= profiler->blocks + FEWEST_ANALYSES) {
            error_set(err, "the kernel lost too many samples, or gave none");
            return ENDED_BY_FAILURE;
        }
        double next_s = sampling_s + (profiler->restarts ? profiler->restart_s : 0);
        if (now_ns(profiler) + s_to_ns(next_s) > profiler->deadline_ns)
            break;
        if (profiler->restarts)
            stop_both(profiler);
    }
    return ENDED_OUT_OF_BUDGET;
}

/* Why the sides cannot be profiled, or NULL. The caller frees it. */
static char *obstacle_of(const Profiler *profiler) {
    double load_s = 0;
    for (size_t side = BASE; side <= HEAD; side++) {
        const Target *target = profiler->sides[side].target;
        if (target->detached)
            return xprintf("%s %s", side_name(side), target->detached);
        if (target->kind->one_shot)
            return xprintf("each of %s's requests is a process of its own", side_name(side));
        load_s += ns_to_s(profiler->sides[side].load_ns);
    }
    double least_s =
        (profiler->one_at_a_time ? FEWEST_ANALYSES : 1) * load_s + FEWEST_ANALYSES * pair_s_of(profiler);
    if (now_ns(profiler) + s_to_ns(least_s) > profiler->deadline_ns)
        return xprintf("it needs at least %.0f s. --profile-budget allows more",
                       ceil(least_s / SAMPLING_FRACTION));
    return NULL;
}

static void init_profiles(Profiler *profiler) {
    PairedProfile *result = profiler->result;
    result->profiles = xcalloc(profiler->plan->count * PROFILED_PHASES, sizeof *result->profiles);
    for (size_t i = 0; i < profiler->plan->count; i++) {
        const ProfiledCase *profiled = &profiler->plan->cases[i];
        profiler->logs[i] = (TurnLog){.sides = profiler->sides,
                                      .profiled = profiled,
                                      .freezes = profiler->freezes,
                                      .deadline_ns = profiler->deadline_ns};
        for (ProfilePhase phase = 0; phase < PROFILED_PHASES; phase++) {
            if (!profiled->phases[phase])
                continue;
            profiler->logs[i].profiles[phase] = &result->profiles[result->profile_count++];
            profile_init(profiler->logs[i].profiles[phase], profiled->spec.name, phase);
        }
    }
}

static void add_failure_note(PairedProfile *profile, const char *opening, Error *err) {
    secrets_redact_error(err);
    strings_adopt(&profile->notes,
                  xprintf("%s: %.*s.", opening, (int)strcspn(err->message, "\n"), err->message));
}

static void add_method_note(const Profiler *profiler, Ending ending, double elapsed_s) {
    PairedProfile *result = profiler->result;
    bool any_sure = false;
    for (size_t i = 0; i < result->growths.count; i++)
        any_sure |= result->growths.items[i].sure;
    Buf note = {0};
    buf_printf(&note, "Profile: %zu block%s%s in %.0f s", profiler->blocks, profiler->blocks == 1 ? "" : "s",
               profiler->restarts ? "" : " on one start of each side", elapsed_s);
    for (const ProfiledCase *each = profiler->plan->cases;
         each < profiler->plan->cases + profiler->plan->count; each++)
        if (each->is_shortened)
            buf_printf(&note, ", with %s cut to pp%zu+tg%zu", each->spec.name, each->spec.prompt_tokens,
                       each->spec.tokens);
    if (profiler->blocks < FEWEST_ANALYSES)
        buf_puts(&note, ", which is too few to judge.");
    else
        buf_puts(&note, any_sure ? "." : ". No function surely grew.");
    if (ending == ENDED_OUT_OF_BUDGET && profiler->blocks < MOST_PROFILE_BLOCKS)
        buf_puts(&note, " A larger --profile-budget may show more.");
    strings_adopt(&result->notes, buf_take(&note));
}

/* The comparison leaves this warning if a side failed in one pairing and worked in a gentler one. */
static bool freezing_is_safe(const Run *run) {
    for (size_t i = 0; i < run->findings.count; i++)
        if (text_equal(run->findings.items[i].code, "pairing-failure"))
            return false;
    return true;
}

void profile_sides(RunningTarget sides[2], const ProfilePlan *plan, double budget_s, PairedProfile *profile) {
    const MeasureContext *measuring = sides->measuring;
    int64_t began_ns = running_target_now_ns(sides);
    Profiler profiler = {.sides = sides,
                         .plan = plan,
                         .result = profile,
                         .restarts = true,
                         .freezes = freezing_is_safe(measuring->run),
                         .order = rng_stream((uint64_t)measuring->run->seed, measuring->requests),
                         .deadline_ns = began_ns + s_to_ns(SAMPLING_FRACTION * budget_s)};
    for (size_t i = 0; i < measuring->run->measurement_count; i++)
        profiler.one_at_a_time |= measuring->run->measurements[i].method.pairing == PAIRING_RESTARTING;
    stop_both(&profiler);
    Error err = {0};
    char *obstacle = obstacle_of(&profiler);
    if (obstacle)
        error_set(&err, "%s", obstacle);
    else
        profiler.source = gpu_samples_join(cpu_samples_open(&err), &err, sides, profile);
    free(obstacle);
    if (!profiler.source) {
        add_failure_note(profile, "No profile", &err);
        return;
    }
    init_profiles(&profiler);
    Ending ending = run_blocks(&profiler, &err);
    stop_both(&profiler);
    profiler.source->close(profiler.source);
    for (size_t side = BASE; side <= HEAD; side++)
        if (running_target_has_failed(&sides[side]))
            running_target_clear_failure(&sides[side]);
    if (ending != ENDED_SETTLED)
        analyse(&profiler, true);
    if (profiler.blocks || ending != ENDED_BY_FAILURE)
        add_method_note(&profiler, ending, ns_to_s(now_ns(&profiler) - began_ns));
    if (ending == ENDED_BY_FAILURE)
        add_failure_note(profile, profiler.blocks ? "The profile ended early" : "No profile", &err);
    progress_clear(measuring->progress);
}
