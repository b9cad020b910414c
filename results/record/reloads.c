#include "results/record/reloads.h"

#include <math.h>

/* Times alone show a reload only if a wait grew by this much, and also doubled. */
#define SHORTEST_RELOAD_MS 100.0

static double timer_ms(const Sample *request, const char *phase, double fallback) {
    return json_number(request->phases_ns, phase, fallback) / 1e6;
}

static double first_token_ms(const Sample *request) {
    return ns_to_ms(request->arrivals[0].at_ns);
}

/* The time that the server says it computed is left out, since a GPU that has idled computes more slowly. */
static double wait_ms(const Sample *request) {
    return first_token_ms(request) - timer_ms(request, "prompt", 0);
}

static bool is_far_longer(double ms, double usual_ms) {
    return ms - usual_ms > fmax(SHORTEST_RELOAD_MS, usual_ms);
}

/* If `warm` had to load the model too, as with a keep-alive of 0, the difference from it shows nothing. */
static double cost_ms(const Sample *request, const Sample *warm) {
    double load_ms = timer_ms(request, "load", NAN);
    if (2 * timer_ms(warm, "load", NAN) > load_ms || (warm->flags & SAMPLE_MODEL_UNLOADED))
        return load_ms;
    return fmax(first_token_ms(request) - first_token_ms(warm), 0);
}

static void add_return(Reloads *reloads, const Sample *request, const Sample *warm) {
    /* Ollama's timer for loading is never 0, since it covers looking the model up. */
    bool proven = (request->flags & SAMPLE_MODEL_UNLOADED) ||
                  is_far_longer(timer_ms(request, "load", NAN), timer_ms(warm, "load", NAN));
    bool can_tell = (request->flags & SAMPLE_MODEL_LOADED) || json_get(request->phases_ns, "load");
    reloads->returns++;
    if (!proven && (can_tell || !is_far_longer(wait_ms(request), wait_ms(warm))))
        return;
    reloads->count++;
    reloads->proven += proven;
    reloads->cost_ms += cost_ms(request, warm);
}

void reloads_add(Reloads *reloads, const Sample *sample) {
    if (sample->earlier_count > SWAP_OTHER_AGAIN)
        add_return(reloads, &sample->earlier[SWAP_OTHER], &sample->earlier[SWAP_OTHER_AGAIN]);
    if (sample->earlier_count > SWAP_AGAIN)
        add_return(reloads, sample, &sample->earlier[SWAP_AGAIN]);
}

const char *reload_count(const Sample *sample, Tally *tally) {
    Reloads reloads = {0};
    reloads_add(&reloads, sample);
    tally_add(tally, (double)reloads.count, 1);
    return NULL;
}

const char *reload_time(const Sample *sample, Tally *tally) {
    Reloads reloads = {0};
    reloads_add(&reloads, sample);
    if (isnan(reloads.cost_ms))
        return "every request loads the model, and the target does not time that";
    tally_add(tally, reloads.count ? reloads.cost_ms / (double)reloads.count : 0, 1);
    return NULL;
}
