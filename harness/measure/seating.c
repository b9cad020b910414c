#include "harness/measure/seating.h"

#include "common/base/alloc.h"

#define WORKING_FROM 0.5

/* The place of the next working thread from `place` on, or the count of threads. */
static size_t next_worker(const Watch *watch, size_t place) {
    const Activity *activity = &watch->activity[STAGE_DONE];
    while (place < activity->count &&
           watch_busy_share(watch, STAGE_PROMPT, STAGE_DONE, activity->threads[place].id) < WORKING_FROM)
        place++;
    return place;
}

static bool choose_cpu(Seat *seat, const Thread *thread, CpuSet *used) {
    CpuSet allowed;
    if (!affinity_get(thread, &allowed))
        return false;
    size_t wanted = process_tree_thread_cpu(thread);
    for (size_t step = 0; step < AFFINITY_MOST_CPUS; step++) {
        seat->cpu = (wanted + step) % AFFINITY_MOST_CPUS;
        if (cpu_set_has(&allowed, seat->cpu) && !cpu_set_has(used, seat->cpu)) {
            cpu_set_add(used, seat->cpu);
            return true;
        }
    }
    return false;
}

void seating_plan(Seating *seating, const Watch whole[2]) {
    seating_release(seating);
    const Activity *base = &whole[BASE].activity[STAGE_DONE], *head = &whole[HEAD].activity[STAGE_DONE];
    seating->thread_counts[BASE] = base->count;
    seating->thread_counts[HEAD] = head->count;
    bool ok = watch_has_lasting_threads(&whole[BASE]) && watch_has_lasting_threads(&whole[HEAD]);
    CpuSet used = {0};
    size_t a = next_worker(&whole[BASE], 0), b = next_worker(&whole[HEAD], 0);
    for (; ok && a < base->count && b < head->count;
         a = next_worker(&whole[BASE], a + 1), b = next_worker(&whole[HEAD], b + 1)) {
        Seat *seat = PUSH(seating->seats, seating->count);
        *seat = (Seat){.places = {a, b}};
        ok = choose_cpu(seat, &base->threads[a], &used);
    }
    if (!ok || a < base->count || b < head->count)
        seating_release(seating);
}

void seating_take(Seating *seating, const Side sides[2]) {
    if (seating->taken)
        return;
    for (size_t side = BASE; side <= HEAD; side++) {
        const ProcessTree *tree = &sides[side].target->child.tree;
        for (size_t i = 0; i < seating->count; i++) {
            Seat *seat = &seating->seats[i];
            if (tree->thread_count != seating->thread_counts[side])
                return;
            seat->pinned[side] = tree->threads[seat->places[side]];
            if (!affinity_get(&seat->pinned[side], &seat->allowed[side]) ||
                !cpu_set_has(&seat->allowed[side], seat->cpu))
                return;
        }
    }
    seating->taken = true;
    for (size_t i = 0; i < seating->count; i++) {
        CpuSet one = {0};
        cpu_set_add(&one, seating->seats[i].cpu);
        for (size_t side = BASE; side <= HEAD; side++)
            affinity_set(&seating->seats[i].pinned[side], &one);
    }
}

void seating_leave(Seating *seating) {
    for (size_t i = 0; seating->taken && i < seating->count; i++)
        for (size_t side = BASE; side <= HEAD; side++)
            affinity_set(&seating->seats[i].pinned[side], &seating->seats[i].allowed[side]);
    seating->taken = false;
}

void seating_release(Seating *seating) {
    free(seating->seats);
    *seating = (Seating){0};
}
