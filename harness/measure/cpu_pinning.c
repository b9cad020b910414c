#include "harness/measure/cpu_pinning.h"

#include "common/util/alloc.h"

#define WORKING_FROM 0.5

/* The place of the next working thread from `place` on, or the count of threads. */
static size_t next_worker(const ThreadActivity *activity, size_t place) {
    const Activity *last = &activity->at_stage[STAGE_DONE];
    while (place < last->count && thread_activity_busy_share(activity, STAGE_PROMPT, STAGE_DONE,
                                                             last->threads[place].id) < WORKING_FROM)
        place++;
    return place;
}

static bool choose_cpu(PinnedPair *pinned, const Thread *thread, CpuSet *used) {
    CpuSet allowed;
    if (!affinity_get(thread, &allowed))
        return false;
    size_t wanted = process_tree_thread_cpu(thread);
    for (size_t step = 0; step < AFFINITY_MOST_CPUS; step++) {
        pinned->cpu = (wanted + step) % AFFINITY_MOST_CPUS;
        if (cpu_set_has(&allowed, pinned->cpu) && !cpu_set_has(used, pinned->cpu)) {
            cpu_set_add(used, pinned->cpu);
            return true;
        }
    }
    return false;
}

void cpu_pinning_plan(CpuPinning *pinning, const ThreadActivity whole[2]) {
    cpu_pinning_release(pinning);
    const Activity *base = &whole[BASE].at_stage[STAGE_DONE], *head = &whole[HEAD].at_stage[STAGE_DONE];
    pinning->thread_counts[BASE] = base->count;
    pinning->thread_counts[HEAD] = head->count;
    bool ok = thread_activity_has_lasting_threads(&whole[BASE]) &&
              thread_activity_has_lasting_threads(&whole[HEAD]);
    CpuSet used = {0};
    size_t a = next_worker(&whole[BASE], 0), b = next_worker(&whole[HEAD], 0);
    for (; ok && a < base->count && b < head->count;
         a = next_worker(&whole[BASE], a + 1), b = next_worker(&whole[HEAD], b + 1)) {
        PinnedPair *pinned = PUSH(pinning->pinned_pairs, pinning->count);
        *pinned = (PinnedPair){.places = {a, b}};
        ok = choose_cpu(pinned, &base->threads[a], &used);
    }
    if (!ok || a < base->count || b < head->count)
        cpu_pinning_release(pinning);
}

void cpu_pinning_apply(CpuPinning *pinning, const RunningTarget sides[2]) {
    if (pinning->taken)
        return;
    for (size_t side = BASE; side <= HEAD; side++) {
        const ProcessTree *tree = &sides[side].target->child.tree;
        for (size_t i = 0; i < pinning->count; i++) {
            PinnedPair *pinned = &pinning->pinned_pairs[i];
            if (tree->thread_count != pinning->thread_counts[side])
                return;
            pinned->pinned[side] = tree->threads[pinned->places[side]];
            if (!affinity_get(&pinned->pinned[side], &pinned->allowed[side]) ||
                !cpu_set_has(&pinned->allowed[side], pinned->cpu))
                return;
        }
    }
    pinning->taken = true;
    for (size_t i = 0; i < pinning->count; i++) {
        CpuSet one = {0};
        cpu_set_add(&one, pinning->pinned_pairs[i].cpu);
        for (size_t side = BASE; side <= HEAD; side++)
            affinity_set(&pinning->pinned_pairs[i].pinned[side], &one);
    }
}

void cpu_pinning_undo(CpuPinning *pinning) {
    for (size_t i = 0; pinning->taken && i < pinning->count; i++)
        for (size_t side = BASE; side <= HEAD; side++)
            affinity_set(&pinning->pinned_pairs[i].pinned[side], &pinning->pinned_pairs[i].allowed[side]);
    pinning->taken = false;
}

void cpu_pinning_release(CpuPinning *pinning) {
    free(pinning->pinned_pairs);
    *pinning = (CpuPinning){0};
}
