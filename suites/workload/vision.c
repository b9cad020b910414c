/* The workload of images in the prompt. One sample is two requests: a text alone, and then the same text with
 * new images. The difference between their first tokens is what the images cost. */
#include "common/util/text.h"
#include "results/record/workload_metrics.h"
#include "suites/workload/work_keys.h"

/* Models read an image as 64 to several thousand tokens. This guess sets only the timeout and the context
 * that the case needs. */
enum { USUAL_IMAGE_TOKENS = 256 };
/* This bounds a request at about 100 MB. */
enum { MOST_PIXELS = 48 << 20 };

static NameMatch read_name(const char *name, Case *spec, Error *err) {
    (void)spec;
    (void)err;
    return text_equal(name, "vision") ? NAME_IS_VALID : NAME_IS_NOT_OURS;
}

static bool apply_keys(Case *spec, Error *err) {
    WorkKeys *work = &spec->work;
    key_default(&work->images, 1);
    key_default(&work->image_size, 512);
    key_default(&work->message_tokens, 24);
    key_default(&work->reply_tokens, 16);
    spec->prompt_tokens = (size_t)(work->message_tokens + work->images * USUAL_IMAGE_TOKENS);
    spec->tokens = (size_t)work->reply_tokens;
    return work->images * work->image_size * work->image_size <= MOST_PIXELS ||
           FAIL(err, "the case %s would send over %d million pixels in one request", spec->name,
                MOST_PIXELS / 1000000);
}

/* The two texts differ only in their first word, so that the second is not in the cache. */
static void ask(Request *request, const Case *spec, const char *step, size_t opener, Rng rng) {
    request_drop_messages(request, 0);
    request_add_message(request, "user",
                        prompts_about(request->prompts, opener, spec->work.message_tokens,
                                      "Describe all that you see, at length.", &rng));
    request_name_step(request, "%s", step);
}

static void write_messages(Request *request, const Case *spec, Rng *rng) {
    Images images = {(size_t)spec->work.images, (size_t)spec->work.image_size, rng_next(rng)};
    ask(request, spec, "text", 2 * request_opener(request), *rng);
    request_add_earlier(request, request);
    ask(request, spec, "image", 2 * request_opener(request) + 1, *rng);
    request->images = images;
}

static const char *why_unserved(const Sample *sample) {
    return sample_ignored_images(sample)
               ? "it ignores images, which added neither tokens to its prompt nor time"
               : NULL;
}

const Workload VISION_WORKLOAD = {
    .examples = "vision",
    .feature = "images",
    .may_be_refused = true,
    .needs_server = true,
    .metrics = METRIC_BIT(METRIC_IMAGE_MS) | METRIC_BIT(METRIC_IMAGE_TOKENS),
    .keys = "images image_size message_tokens reply_tokens",
    .read_name = read_name,
    .apply_keys = apply_keys,
    .write_messages = write_messages,
    .why_unserved = why_unserved,
};
