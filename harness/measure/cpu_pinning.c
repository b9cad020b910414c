#include "harness/measure/cpu_pinning.h"

#include "common/util/alloc.h"

/* A thread counts as working if it is busy for at least this fraction of a request. */
#define WORKING_FROM 0.5

/* The index of the first working thread from `index` on, or the number of threads if there is none. */
static size_t next_worker(const ThreadActivity *activity, size_t index) {
    const Activity *last = &activity->at_stage[STAGE_DONE];
    while (index < last->count && thread_activity_busy_fraction(activity, STAGE_PROMPT, STAGE_DONE,
                                                                last->threads[index].id) < WORKING_FROM)
        index++;
    return index;
}

/* Takes the CPU that the thread last ran on, or else the next one that is allowed and not yet used. */
static bool choose_cpu(PinnedPair *pair, const Thread *thread, CpuSet *used) {
    CpuSet allowed;
    if (!affinity_get(thread, &allowed))
        return false;
    size_t wanted = process_tree_thread_cpu(thread);
    for (size_t step = 0; step < AFFINITY_MOST_CPUS; step++) {
        pair->cpu = (wanted + step) % AFFINITY_MOST_CPUS;
        if (cpu_set_has(&allowed, pair->cpu) && !cpu_set_has(used, pair->cpu)) {
            cpu_set_add(used, pair->cpu);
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
    size_t in_base = next_worker(&whole[BASE], 0), in_head = next_worker(&whole[HEAD], 0);
    for (; ok && in_base < base->count && in_head < head->count;
         in_base = next_worker(&whole[BASE], in_base + 1), in_head = next_worker(&whole[HEAD], in_head + 1)) {
        PinnedPair *pair = PUSH(pinning->pairs, pinning->count);
        *pair = (PinnedPair){.indexes = {in_base, in_head}};
        ok = choose_cpu(pair, &base->threads[in_base], &used);
    }
    if (!ok || in_base < base->count || in_head < head->count)
        cpu_pinning_release(pinning);
}

void cpu_pinning_apply(CpuPinning *pinning, const RunningTarget sides[2]) {
    if (pinning->is_applied)
        return;
    for (size_t side = BASE; side <= HEAD; side++) {
        const ProcessTree *tree = &sides[side].target->child.tree;
        for (size_t i = 0; i < pinning->count; i++) {
            PinnedPair *pair = &pinning->pairs[i];
            if (tree->thread_count != pinning->thread_counts[side])
                return;
            pair->threads[side] = tree->threads[pair->indexes[side]];
            if (!affinity_get(&pair->threads[side], &pair->allowed[side]) ||
                !cpu_set_has(&pair->allowed[side], pair->cpu))
                return;
        }
    }
    pinning->is_applied = true;
    for (size_t i = 0; i < pinning->count; i++) {
        CpuSet one = {0};
        cpu_set_add(&one, pinning->pairs[i].cpu);
        for (size_t side = BASE; side <= HEAD; side++)
            affinity_set(&pinning->pairs[i].threads[side], &one);
    }
}

void cpu_pinning_undo(CpuPinning *pinning) {
    for (size_t i = 0; pinning->is_applied && i < pinning->count; i++)
        for (size_t side = BASE; side <= HEAD; side++)
            affinity_set(&pinning->pairs[i].threads[side], &pinning->pairs[i].allowed[side]);
    pinning->is_applied = false;
}

void cpu_pinning_release(CpuPinning *pinning) {
    free(pinning->pairs);
    *pinning = (CpuPinning){0};
}
