#include "results/stats/profile/growth.h"

#include <math.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "results/record/run.h"
#include "results/stats/basic/sequential.h"
#include "results/stats/profile/attribution.h"

/* The chance that any lower bound is too high, and again that any upper bound is too low. */
#define ALPHA 0.025
/* A function's speed differs from one start of a process to the next. Blocks on one start cannot show that,
 * so their intervals are widened by this part of the function's time. */
#define ONE_START_ALLOWANCE 0.08
/* Counts of a few samples can agree in every block by chance, so a block's difference is never taken to have
 * a smaller standard deviation than this many samples. */
#define LEAST_SD_SAMPLES 1.5

enum { MOST_CALLERS = 8 };

/* All the stacks that are charged to one function, or to one other kind of time. */
typedef struct {
    TimeKind kind;
    const char *function;
    BlockTimes times;
} Account;

/* One profile's accounts. The first few are those of the kinds, in their order; that of TIME_FUNCTION stays
 * empty. */
typedef struct {
    const Profile *profile;
    Charge *charges;
    size_t *account_of; /* each stack */
    Account *accounts;
    size_t count;
    double base_ms;
    bool has_off_cpu, has_gpu;
} Ledger;

static double total_ms(const Profile *profile, size_t side) {
    double sum = 0;
    for (size_t i = 0; i < profile->stack_count; i++)
        sum += profile_stack_ms(profile, &profile->stacks[i], side);
    return sum;
}

static Ledger ledger_of(const Profile *profile) {
    Ledger ledger = {.profile = profile,
                     .charges = profile_charges(profile),
                     .account_of = xcalloc(profile->stack_count + 1, sizeof(size_t)),
                     .base_ms = total_ms(profile, BASE)};
    for (TimeKind kind = 0; kind < TIME_KIND_COUNT; kind++)
        PUSH(ledger.accounts, ledger.count)->kind = kind;
    StringTable functions = {0};
    for (size_t i = 0; i < profile->stack_count; i++) {
        const Charge *charge = &ledger.charges[i];
        size_t number = charge->function ? TIME_KIND_COUNT + string_table_add(&functions, charge->function)
                                         : charge->kind;
        if (number == ledger.count)
            PUSH(ledger.accounts, ledger.count)->function = charge->function;
        ledger.account_of[i] = number;
        ledger.has_off_cpu |= charge->kind == TIME_OFF_CPU;
        ledger.has_gpu |= charge->kind == TIME_GPU_IDLE;
        block_times_add(&ledger.accounts[number].times, profile, &profile->stacks[i]);
    }
    string_table_release(&functions);
    return ledger;
}

/* The choice goes by the sum of both sides, which says nothing about their difference if nothing changed. So
 * the functions that are left out need no part of the chance of error. */
static bool is_tested(const Ledger *ledger, const Account *account) {
    const Profile *profile = ledger->profile;
    if (!profile->blocks)
        return false;
    if (account->kind == TIME_GPU_IDLE)
        return block_times_mean(&account->times, profile, BASE) > 0 &&
               block_times_mean(&account->times, profile, HEAD) > 0;
    /* The CPU was not sampled, so nothing is known of its waits. */
    if (account->kind != TIME_FUNCTION && ledger->has_gpu && profile->sample_ms == 0)
        return false;
    if (account->kind != TIME_FUNCTION)
        return account->kind != TIME_OFF_CPU || ledger->has_off_cpu;
    double both_ms =
        block_times_mean(&account->times, profile, BASE) + block_times_mean(&account->times, profile, HEAD);
    return account->function && both_ms >= LEAST_GROWTH_FRACTION * ledger->base_ms;
}

static double stack_growth_ms(const Profile *profile, size_t stack) {
    return profile_stack_ms(profile, &profile->stacks[stack], HEAD) -
           profile_stack_ms(profile, &profile->stacks[stack], BASE);
}

/* The name that an account's stack is summed under: what its function calls, or the outermost of the busy
 * waits that it ends in. SIZE_MAX if there is none. */
static size_t detail_of(const Ledger *ledger, size_t index) {
    const ProfileStack *stack = &ledger->profile->stacks[index];
    const Charge *charge = &ledger->charges[index];
    if (charge->kind == TIME_FUNCTION)
        return charge->own_frames < stack->depth ? stack->frames[charge->own_frames] : SIZE_MAX;
    size_t depth = stack->depth;
    while (depth > 1 && ledger->profile->kinds[stack->frames[depth - 2]] != FRAME_CODE)
        depth--;
    while (depth < stack->depth && ledger->profile->kinds[stack->frames[depth - 1]] != FRAME_SPIN)
        depth++;
    return stack->frames[depth - 1];
}

/* The detail with more than half of the account's growth, or NULL. */
static const char *main_detail(const Ledger *ledger, size_t account, double growth_ms) {
    const Profile *profile = ledger->profile;
    double *by_name = xcalloc(profile->names.texts.count + 1, sizeof *by_name);
    for (size_t i = 0; i < profile->stack_count; i++)
        if (ledger->account_of[i] == account && detail_of(ledger, i) != SIZE_MAX)
            by_name[detail_of(ledger, i)] += stack_growth_ms(profile, i);
    size_t best = 0;
    for (size_t i = 1; i < profile->names.texts.count; i++)
        if (by_name[i] > by_name[best])
            best = i;
    bool is_main = growth_ms > 0 && by_name[best] > growth_ms / 2;
    free(by_name);
    return is_main ? profile->names.texts.items[best] : NULL;
}

static void describe_function(const Ledger *ledger, size_t account, Growth *growth) {
    const Profile *profile = ledger->profile;
    size_t top = SIZE_MAX;
    double top_ms = -INFINITY;
    for (size_t i = 0; i < profile->stack_count; i++) {
        if (ledger->account_of[i] != account)
            continue;
        if (!growth->replaces)
            growth->replaces = xstrdup(ledger->charges[i].replaces);
        if (stack_growth_ms(profile, i) > top_ms) {
            top_ms = stack_growth_ms(profile, i);
            top = i;
        }
    }
    size_t depth = top == SIZE_MAX ? 0 : ledger->charges[top].own_frames;
    for (; depth > 1 && growth->callers.count < MOST_CALLERS; depth--) {
        size_t caller = profile->stacks[top].frames[depth - 2];
        if (profile->kinds[caller] == FRAME_CODE &&
            !text_equal(profile->names.texts.items[caller], GPU_ROOT_FRAME))
            strings_add(&growth->callers, profile->names.texts.items[caller]);
    }
}

static double half_width_ms(const Profile *profile, const Account *account, bool final, double alpha) {
    MeanEstimate estimate = block_times_growth(&account->times, profile);
    double tokens = estimate_mean(profile->tokens[BASE], profile->blocks).mean;
    double least_error = LEAST_SD_SAMPLES * profile->sample_ms / tokens / sqrt((double)profile->blocks);
    estimate.standard_error = fmax(estimate.standard_error, least_error);
    double allowance = profile->one_start ? ONE_START_ALLOWANCE : 0;
    return sequential_half_width(estimate, MOST_PROFILE_BLOCKS, final, alpha) +
           allowance * fabs(block_times_mean(&account->times, profile, BASE));
}

static Growth growth_of(const Ledger *ledger, size_t number, bool final, double alpha) {
    const Profile *profile = ledger->profile;
    const Account *account = &ledger->accounts[number];
    Growth growth = {.kind = account->kind,
                     .case_name = xstrdup(profile->case_name),
                     .phase = profile->phase,
                     .base_ms = block_times_mean(&account->times, profile, BASE),
                     .head_ms = block_times_mean(&account->times, profile, HEAD),
                     .tokens = estimate_mean(profile->tokens[HEAD], profile->blocks).mean /
                               estimate_mean(profile->requests[HEAD], profile->blocks).mean};
    double half_width = half_width_ms(profile, account, final, alpha);
    growth.growth_ms = growth.head_ms - growth.base_ms;
    growth.low = growth.growth_ms - half_width;
    growth.high = growth.growth_ms + half_width;
    growth.sure = growth.low > 0 && growth.growth_ms >= LEAST_GROWTH_FRACTION * ledger->base_ms;
    bool has_detail = account->kind == TIME_FUNCTION || account->kind == TIME_SPINNING;
    const char *detail = has_detail ? main_detail(ledger, number, growth.growth_ms) : NULL;
    if (account->kind != TIME_FUNCTION) {
        growth.name = xstrdup(detail ? detail : time_kind_name(account->kind));
        return growth;
    }
    growth.name = xstrdup(account->function);
    growth.mostly_in = xstrdup(detail);
    describe_function(ledger, number, &growth);
    return growth;
}

Growths profile_growths(const Profile *profiles, size_t count, bool final) {
    Ledger *ledgers = xcalloc(count + 1, sizeof *ledgers);
    double tests = 0;
    for (size_t i = 0; i < count; i++) {
        ledgers[i] = ledger_of(&profiles[i]);
        for (size_t j = 0; j < ledgers[i].count; j++)
            tests += is_tested(&ledgers[i], &ledgers[i].accounts[j]);
    }
    Growths growths = {0};
    for (Ledger *ledger = ledgers; ledger < ledgers + count; ledger++) {
        for (size_t j = 0; j < ledger->count; j++)
            if (is_tested(ledger, &ledger->accounts[j]))
                *PUSH(growths.items, growths.count) = growth_of(ledger, j, final, ALPHA / tests);
        free(ledger->accounts);
        free(ledger->account_of);
        free(ledger->charges);
    }
    free(ledgers);
    growths_sort(&growths);
    return growths;
}

bool profile_is_settled(const Profile *profile, const Growths *growths, double slowdown) {
    double base_ms = total_ms(profile, BASE), sure_ms = 0, top_ms = 0, rival_ms = 0, open_ms = 0;
    for (size_t i = 0; i < growths->count; i++) {
        const Growth *growth = &growths->items[i];
        if (growth->phase != profile->phase || !text_equal(growth->case_name, profile->case_name))
            continue;
        if (growth->sure) {
            sure_ms += growth->growth_ms;
            top_ms = fmax(top_ms, growth->growth_ms);
        } else {
            rival_ms = fmax(rival_ms, growth->growth_ms);
            open_ms = fmax(open_ms, growth->high);
        }
    }
    if (!profile->blocks)
        return false;
    double slowdown_ms = fmax(slowdown, 0) * base_ms;
    bool is_answered = sure_ms > slowdown_ms / 3 && rival_ms < top_ms / 2;
    return is_answered || open_ms < fmax(slowdown_ms / 4, LEAST_GROWTH_FRACTION * base_ms);
}
