#include "results/record/workload_metrics.h"

#include <math.h>

#include "common/util/alloc.h"

static double first_token_ms(const Sample *request) {
    return ns_to_ms(request->arrivals[0].at_ns);
}

static double generation_ms(const Sample *request) {
    return ns_to_ms(request->arrivals[request->arrival_count - 1].at_ns) - first_token_ms(request);
}

/* ---- The cache ---- */

/* The engine's own timer for the prompt is preferred, since it leaves out the fixed cost of a request. */
static double reading_time_ratio(const Sample *request, const Sample *cold) {
    double by_timers =
        json_number(request->phases_ns, "prompt", NAN) / json_number(cold->phases_ns, "prompt", NAN);
    if (isfinite(by_timers))
        return by_timers;
    return (request->flags | cold->flags) & SAMPLE_UNSTREAMED
               ? NAN
               : first_token_ms(request) / first_token_ms(cold);
}

double request_cached_pct(const Sample *request, const Sample *cold) {
    if (!request->prompt_tokens)
        return NAN;
    if (request->reports_cache)
        return 100 * (double)MIN(request->cached_tokens, request->prompt_tokens) /
               (double)request->prompt_tokens;
    if (!cold || cold->prompt_tokens <= cold->cached_tokens)
        return NAN;
    double tokens_read =
        reading_time_ratio(request, cold) * (double)(cold->prompt_tokens - cold->cached_tokens);
    return isnan(tokens_read) ? NAN : fmax(100 * (1 - tokens_read / (double)request->prompt_tokens), 0);
}

/* The first of several requests is new by design, so it does not count. */
const char *cached_share(const Sample *sample, Tally *tally) {
    for (size_t i = sample->earlier_count ? 1 : 0; i <= sample->earlier_count; i++) {
        const Sample *request = sample_request(sample, i);
        double pct = request_cached_pct(request, sample->earlier);
        if (isnan(pct))
            return "the target does not say what it had cached, and its times cannot show it";
        tally_add(tally, pct, request->prompt_tokens);
    }
    return NULL;
}

double share_read_again(double cached_pct, double prompt_tokens) {
    (void)prompt_tokens;
    return fmax(100 - cached_pct, 1);
}

/* ---- Whole tasks ---- */

double sample_task_ms(const Sample *sample, const Sample *partner) {
    double total_ms = 0;
    for (size_t i = 0; sample_request(sample, i); i++) {
        const Sample *request = sample_request(sample, i),
                     *other = partner ? sample_request(partner, i) : request;
        /* A request of a round may fail, and then counts on neither side. */
        if (!request->arrival_count || !other || !other->arrival_count)
            continue;
        double counted = 1;
        if (other->tokens < request->tokens)
            counted = (double)(other->tokens - 1) / (double)(request->tokens - 1);
        total_ms += first_token_ms(request) + counted * generation_ms(request);
    }
    return total_ms;
}

const char *task_time(const Sample *sample, Tally *tally) {
    if (sample->round && sample->round->failed == sample->round->count)
        return "every request failed";
    tally_add(tally, sample_task_ms(sample, NULL), 1);
    return NULL;
}

/* ---- Schemas and tools ---- */

const char *valid_share(const Sample *sample, Tally *tally) {
    for (size_t i = 0; i <= sample->earlier_count; i++) {
        Validity validity = sample_request(sample, i)->validity;
        if (validity != REPLY_UNCHECKED)
            tally_add(tally, validity == REPLY_VALID ? 100 : 0, 1);
    }
    return tally->count ? NULL : "no reply was checked";
}

double tries_per_success(double success_pct, double prompt_tokens) {
    (void)prompt_tokens;
    return 100 / success_pct;
}

static double token_ms(const Sample *request) {
    return generation_ms(request) / (double)(request->tokens - request->arrivals[0].tokens);
}

/* suites/workload/structured.c sends a free request, then a new schema, and then that schema again. */
enum { FREE_REQUEST, FIRST_USE };
static const char ONE_REQUEST[] = "a guard case sends only the request with the schema";

const char *schema_to_free(const Sample *sample, Tally *tally) {
    if (sample->earlier_count <= FIRST_USE)
        return ONE_REQUEST;
    const Sample *free_request = &sample->earlier[FREE_REQUEST];
    if (free_request->arrival_count < 2)
        return "the free reply came in one piece";
    tally_add(tally, token_ms(sample) / token_ms(free_request), 1);
    return NULL;
}

const char *schema_first_use(const Sample *sample, Tally *tally) {
    if (sample->earlier_count <= FIRST_USE)
        return ONE_REQUEST;
    tally_add(tally, fmax(first_token_ms(&sample->earlier[FIRST_USE]) - first_token_ms(sample), 0), 1);
    return NULL;
}

/* ---- Speculation ---- */

static const char NO_DRAFTS[] = "the target reported no drafts";

const char *accepted_share(const Sample *sample, Tally *tally) {
    const Drafts *drafts = &sample->drafts;
    if (!drafts->proposed)
        return NO_DRAFTS;
    tally_add(tally, 100 * (double)drafts->accepted / (double)drafts->proposed, drafts->proposed);
    return NULL;
}

/* Each step of the model gives one token of its own, beside the drafted ones that it accepts. */
const char *tokens_per_step(const Sample *sample, Tally *tally) {
    if (!sample->drafts.proposed)
        return NO_DRAFTS;
    size_t steps = sample->tokens - MIN(sample->drafts.accepted, sample->tokens - 1);
    tally_add(tally, (double)sample->tokens / (double)steps, 1);
    return NULL;
}

/* ---- Embeddings. The one arrival holds all the vectors. ---- */

static const char *tally_rate(const Sample *sample, size_t count, Tally *tally) {
    if (first_token_ms(sample) <= 0)
        return "the reply came together with the start of the clock";
    tally_add(tally, 1000 * (double)count / first_token_ms(sample), 1);
    return NULL;
}

const char *input_rate(const Sample *sample, Tally *tally) {
    return tally_rate(sample, sample->tokens, tally);
}

const char *input_token_rate(const Sample *sample, Tally *tally) {
    return sample->prompt_tokens ? tally_rate(sample, sample->prompt_tokens, tally)
                                 : "the target did not count the inputs' tokens";
}

/* ---- Images. suites/workload/vision.c sends a text alone, and then such a text with the images. ---- */

/* A marker for a dropped image takes a few tokens, and no model reads an image as fewer than this. */
#define FEWEST_IMAGE_TOKENS 12.0
/* An image that a server reads without counting it still delays the first token by more than this. */
#define SHORTEST_IMAGE_MS 50.0

static const char NO_IMAGES[] = "the request had no image";

static double tokens_for_each_image(const Sample *sample) {
    return ((double)sample->prompt_tokens - (double)sample->earlier->prompt_tokens) / (double)sample->images;
}

static double ms_for_each_image(const Sample *sample) {
    return fmax(first_token_ms(sample) - first_token_ms(sample->earlier), 0) / (double)sample->images;
}

bool sample_ignored_images(const Sample *sample) {
    return sample->images && sample->prompt_tokens && tokens_for_each_image(sample) < FEWEST_IMAGE_TOKENS &&
           ms_for_each_image(sample) < fmax(SHORTEST_IMAGE_MS, first_token_ms(sample->earlier));
}

const char *image_time(const Sample *sample, Tally *tally) {
    if (!sample->images)
        return NO_IMAGES;
    tally_add(tally, ms_for_each_image(sample), 1);
    return NULL;
}

const char *image_tokens(const Sample *sample, Tally *tally) {
    if (!sample->images)
        return NO_IMAGES;
    if (!sample->earlier->prompt_tokens || tokens_for_each_image(sample) < FEWEST_IMAGE_TOKENS)
        return "the target did not count the images' tokens";
    tally_add(tally, tokens_for_each_image(sample), 1);
    return NULL;
}
