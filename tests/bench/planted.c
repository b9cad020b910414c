/* Linked into a test build of the engine, with --wrap=backend_forward, to slow the engine by known amounts.
 * These environment variables set the amounts:
 *
 *   PLANT_PCT         extra work after each forward pass, in percent of that pass's time
 *   PLANT_START_PCT   like PLANT_PCT, but drawn at random at each start, with this standard deviation
 *   PLANT_FIRST_MS    a sleep before a request's first token
 *   PLANT_TOKEN_MS    a sleep before each later token
 *   PLANT_SPINNER     if 1, a thread that spins all the time */
#include <errno.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

#include "common/os/entropy.h"
#include "common/util/rng.h"
#include "engine/backend/backend.h"

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names. */
bool __real_backend_forward(Backend *backend, const Batch *batch, Error *err);

static double extra_fraction, first_ms, token_ms;

static double setting(const char *name) {
    const char *text = getenv(name);
    return text ? strtod(text, NULL) : 0;
}

static void *spin(void *unused) {
    for (volatile bool forever = true; forever;)
        continue;
    return unused;
}

__attribute__((constructor)) static void read_settings(void) {
    Rng rng = {entropy_bits()};
    /* The sum of twelve uniform values is nearly normal, with a mean of 6 and a standard deviation of 1. Work
     * cannot be negative, so the mean is moved to 3 and not to 0. */
    double draw = -3;
    for (int i = 0; i < 12; i++)
        draw += rng_unit(&rng);
    extra_fraction = (setting("PLANT_PCT") + setting("PLANT_START_PCT") * fmax(draw, 0)) / 100;
    first_ms = setting("PLANT_FIRST_MS");
    token_ms = setting("PLANT_TOKEN_MS");
    pthread_t spinner;
    if (setting("PLANT_SPINNER") > 0)
        pthread_create(&spinner, NULL, spin, NULL);
}

/* The thread's CPU time. Like real work, it does not advance while the process is stopped. */
static double thread_seconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

bool __wrap_backend_forward(Backend *backend, const Batch *batch, Error *err) {
    double sleep_ms = 0;
    if (batch->items[0].position == 0)
        sleep_ms = first_ms;
    else if (batch->count == 1)
        sleep_ms = token_ms;
    struct timespec left = {(time_t)(sleep_ms / 1000), (long)(fmod(sleep_ms, 1000) * 1e6)};
    while (sleep_ms > 0 && nanosleep(&left, &left) != 0 && errno == EINTR)
        continue;
    double began_s = thread_seconds();
    bool ok = __real_backend_forward(backend, batch, err);
    double until_s = began_s + (thread_seconds() - began_s) * (1 + extra_fraction);
    while (thread_seconds() < until_s)
        continue;
    return ok;
}
/* NOLINTEND(bugprone-reserved-identifier) */
