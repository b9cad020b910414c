#include "results/record/capacity.h"

#include <math.h>

#include "common/util/alloc.h"

const char *rate_verdict_name(RateVerdict verdict) {
    static const char *const NAMES[] = {"unsure", "meets", "misses", "falls-behind", "client-bound"};
    return NAMES[verdict];
}

const char *search_ending_name(SearchEnding ending) {
    static const char *const NAMES[] = {"unfinished", "narrow", "noisy", "budget", "no-rate", "client-bound"};
    return NAMES[ending];
}

RateTrial *capacity_add_trial(Capacity *capacity, double rate) {
    RateTrial *trial = PUSH(capacity->trials, capacity->trial_count);
    for (; trial > capacity->trials && trial[-1].rate > rate; trial--)
        *trial = trial[-1];
    *trial = (RateTrial){rate, .within_goal_pct = NAN, .low = NAN, .high = NAN, .queue_growth_pct = NAN};
    return trial;
}

double capacity_low(const Capacity *capacity) {
    double low = NAN;
    for (size_t i = 0; i < capacity->trial_count; i++)
        if (capacity->trials[i].verdict == RATE_MEETS)
            low = capacity->trials[i].rate;
    return low;
}

double capacity_high(const Capacity *capacity) {
    for (size_t i = 0; i < capacity->trial_count; i++)
        if (capacity->trials[i].verdict == RATE_MISSES || capacity->trials[i].verdict == RATE_FALLS_BEHIND)
            return capacity->trials[i].rate;
    return NAN;
}

cJSON *capacity_trials_json(const Capacity *capacity) {
    cJSON *trials = cJSON_CreateArray();
    for (size_t i = 0; i < capacity->trial_count; i++) {
        const RateTrial *trial = &capacity->trials[i];
        cJSON *entry = json_push_object(trials);
        cJSON_AddNumberToObject(entry, "rate", trial->rate);
        json_add_text(entry, "verdict", rate_verdict_name(trial->verdict));
        json_add_size(entry, "rounds", trial->rounds);
        cJSON_AddNumberToObject(entry, "within_goal_pct", trial->within_goal_pct);
        cJSON_AddNumberToObject(entry, "low", trial->low);
        cJSON_AddNumberToObject(entry, "high", trial->high);
        cJSON_AddNumberToObject(entry, "queue_growth_pct", trial->queue_growth_pct);
    }
    return trials;
}

void capacity_release(Capacity *capacity) {
    free(capacity->trials);
    *capacity = (Capacity){0};
}
