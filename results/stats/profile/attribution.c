#include "results/stats/profile/attribution.h"

#include <math.h>

#include "common/util/alloc.h"
#include "results/record/run.h"

/* A function with less than this part of the time may be missing from one side by chance. */
#define LEAST_ONE_SIDED_FRACTION 0.004
/* Two functions whose times differ by more than this factor are not taken for one that was renamed. */
#define MOST_RENAMED_RATIO 10.0

#define NO_FRAME SIZE_MAX

void block_times_add(BlockTimes *times, const Profile *profile, const ProfileStack *stack) {
    for (size_t side = BASE; side <= HEAD; side++)
        for (size_t block = 0; block < profile->blocks; block++)
            times->ms[side][block] += stack->ms[side][block] / profile->tokens[side][block];
}

double block_times_mean(const BlockTimes *times, const Profile *profile, size_t side) {
    return estimate_mean(times->ms[side], profile->blocks).mean;
}

MeanEstimate block_times_growth(const BlockTimes *times, const Profile *profile) {
    double differences[MOST_PROFILE_BLOCKS] = {0};
    for (size_t block = 0; block < profile->blocks; block++)
        differences[block] = times->ms[HEAD][block] - times->ms[BASE][block];
    return estimate_mean(differences, profile->blocks);
}

/* A stack of work, with the numbers of two names on it. */
typedef struct {
    size_t stack;
    size_t owner;  /* its innermost frame of code */
    size_t anchor; /* the innermost such frame that both sides ran, or NO_FRAME */
    size_t anchor_depth;
} Placed;

/* A function under one anchor that only one side ran. */
typedef struct OneSided {
    size_t name;
    size_t side;
    double ms;
    const struct OneSided *partner; /* the other side's function that it is matched with, or NULL */
} OneSided;

static const char *name_of(const Profile *profile, size_t number) {
    return number == NO_FRAME ? OTHER_CODE : profile->names.texts.items[number];
}

/* The charge of a stack taken by itself. One with no frame of code belongs to its innermost frame. */
static Charge plain_charge(const Profile *profile, const ProfileStack *stack) {
    size_t own_frames = stack->depth;
    for (; own_frames && profile->kinds[stack->frames[own_frames - 1]] != FRAME_CODE; own_frames--) {
        FrameKind kind = profile->kinds[stack->frames[own_frames - 1]];
        if (kind == FRAME_SPIN)
            return (Charge){.kind = TIME_SPINNING};
        if (kind == FRAME_GPU_IDLE)
            return (Charge){.kind = TIME_GPU_IDLE};
        if (kind != FRAME_RUNTIME)
            return (Charge){.kind = kind == FRAME_KERNEL ? TIME_KERNEL : TIME_OFF_CPU};
    }
    own_frames = own_frames ? own_frames : stack->depth;
    return (Charge){.function = name_of(profile, stack->frames[own_frames - 1]), .own_frames = own_frames};
}

/* For each name, a bit for each side that had it on a stack. The caller frees the array. */
static unsigned *sides_by_name(const Profile *profile) {
    unsigned *sides = xcalloc(profile->names.texts.count + 1, sizeof *sides);
    for (size_t i = 0; i < profile->stack_count; i++) {
        const ProfileStack *stack = &profile->stacks[i];
        for (size_t side = BASE; side <= HEAD; side++) {
            bool ran = profile_stack_ms(profile, stack, side) > 0;
            for (size_t j = 0; ran && j < stack->depth; j++)
                sides[stack->frames[j]] |= 1U << side;
        }
    }
    return sides;
}

static Placed place(const Profile *profile, size_t index, size_t own_frames, const unsigned *sides) {
    const size_t *frames = profile->stacks[index].frames;
    size_t depth = own_frames;
    for (; depth; depth--) {
        bool counts = depth == own_frames || profile->kinds[frames[depth - 1]] == FRAME_CODE;
        if (counts && sides[frames[depth - 1]] == (1U << BASE | 1U << HEAD))
            break;
    }
    return (Placed){index, frames[own_frames - 1], depth ? frames[depth - 1] : NO_FRAME, depth};
}

static int by_anchor_and_owner(const void *first, const void *second) {
    const Placed *a = first, *b = second;
    if (a->anchor != b->anchor)
        return a->anchor < b->anchor ? -1 : 1;
    return (a->owner > b->owner) - (a->owner < b->owner);
}

/* Lists the group's one-sided functions that took at least `least_ms`. */
static OneSided *list_one_sided(const Profile *profile, const Placed *first, const Placed *end,
                                double least_ms, size_t *count) {
    OneSided *list = NULL;
    for (const Placed *next = first; first < end; first = next) {
        double ms[2] = {0};
        for (; next < end && next->owner == first->owner; next++)
            for (size_t side = BASE; side <= HEAD; side++)
                ms[side] += profile_stack_ms(profile, &profile->stacks[next->stack], side);
        size_t side = ms[HEAD] > 0 ? HEAD : BASE;
        if (first->owner != first->anchor && ms[side] > least_ms)
            *PUSH(list, *count) = (OneSided){first->owner, side, ms[side], NULL};
    }
    return list;
}

/* Matches the two unmatched functions of different sides that are nearest in time. False if there are none.
 */
static bool match_nearest(OneSided *list, size_t count) {
    OneSided *best[2] = {NULL, NULL};
    double least = log(MOST_RENAMED_RATIO);
    for (size_t i = 0; i < count; i++)
        for (size_t j = 0; list[i].side == BASE && !list[i].partner && j < count; j++) {
            double distance = fabs(log(list[i].ms / list[j].ms));
            if (list[j].side != HEAD || list[j].partner || distance >= least)
                continue;
            least = distance;
            best[BASE] = &list[i];
            best[HEAD] = &list[j];
        }
    if (!best[BASE])
        return false;
    best[BASE]->partner = best[HEAD];
    best[HEAD]->partner = best[BASE];
    return true;
}

/* Whether the group as a whole clearly grew by most of what its new functions would be said to have grown. */
static bool new_time_is_real(const Profile *profile, const Placed *first, const Placed *end,
                             const OneSided *list, size_t count) {
    double claimed_ms = 0;
    for (size_t i = 0; i < count; i++)
        if (list[i].side == HEAD)
            claimed_ms += fmax(list[i].ms - (list[i].partner ? list[i].partner->ms : 0), 0);
    BlockTimes times = {0};
    for (const Placed *each = first; each < end; each++)
        block_times_add(&times, profile, &profile->stacks[each->stack]);
    MeanEstimate growth = block_times_growth(&times, profile);
    return growth.mean - 2 * growth.standard_error > claimed_ms / 2;
}

/* Charges the stacks that have one anchor. */
static void charge_group(const Profile *profile, const Placed *first, const Placed *end, double least_ms,
                         Charge *charges) {
    size_t count = 0;
    OneSided *list = list_one_sided(profile, first, end, least_ms, &count);
    while (match_nearest(list, count))
        continue;
    if (count && !new_time_is_real(profile, first, end, list, count))
        count = 0;
    for (const Placed *each = first; each < end; each++) {
        const OneSided *own = NULL;
        for (size_t i = 0; i < count; i++)
            if (list[i].name == each->owner)
                own = &list[i];
        Charge *charge = &charges[each->stack];
        if (own && own->side == HEAD)
            continue;
        if (own && own->partner) {
            charge->replaces = charge->function;
            charge->function = name_of(profile, own->partner->name);
        } else {
            *charge = (Charge){.function = name_of(profile, each->anchor), .own_frames = each->anchor_depth};
        }
    }
    free(list);
}

Charge *profile_charges(const Profile *profile) {
    Charge *charges = xcalloc(profile->stack_count + 1, sizeof *charges);
    Placed *placed = xcalloc(profile->stack_count + 1, sizeof *placed), *end = placed;
    unsigned *sides = sides_by_name(profile);
    double base_ms = 0;
    for (size_t i = 0; i < profile->stack_count; i++) {
        charges[i] = plain_charge(profile, &profile->stacks[i]);
        base_ms += profile_stack_ms(profile, &profile->stacks[i], BASE);
        if (charges[i].kind == TIME_FUNCTION)
            *end++ = place(profile, i, charges[i].own_frames, sides);
    }
    qsort(placed, (size_t)(end - placed), sizeof *placed, by_anchor_and_owner);
    for (const Placed *first = placed, *next = first; first < end; first = next) {
        while (next < end && next->anchor == first->anchor)
            next++;
        charge_group(profile, first, next, fmax(LEAST_ONE_SIDED_FRACTION * base_ms, 0), charges);
    }
    free(sides);
    free(placed);
    return charges;
}
