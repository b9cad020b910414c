/* The functions of the metrics that only some workloads have. Most of them read a sample's earlier requests
 * too. metric.h has the contracts, and metric_table.c the rows. */
#pragma once

#include "results/record/sample.h"
#include "results/record/weighted_quantile.h"

/* The percentage of the request's prompt that came from the cache. Unless the target reported that, it is
 * estimated from the time to the first token, against that of `cold`, whose prompt was in no cache. `cold`
 * may be NULL. The result is NaN if it cannot be told. */
double request_cached_pct(const Sample *request, const Sample *cold);
/* The time of the sample's requests together. With a `partner`, which had the same requests, a reply counts
 * only for as many tokens as the partner's has, so that a longer answer does not look slower. */
double sample_task_ms(const Sample *sample, const Sample *partner);
/* Whether the target's counts and times both show that it dropped the images of a sample of `vision`. */
bool sample_ignored_images(const Sample *sample);

/* For `of_request`. */
const char *cached_share(const Sample *sample, Tally *tally);
const char *task_time(const Sample *sample, Tally *tally);
const char *valid_share(const Sample *sample, Tally *tally);
const char *schema_to_free(const Sample *sample, Tally *tally);
const char *schema_first_use(const Sample *sample, Tally *tally);
const char *accepted_share(const Sample *sample, Tally *tally);
const char *tokens_per_step(const Sample *sample, Tally *tally);
const char *input_rate(const Sample *sample, Tally *tally);
const char *input_token_rate(const Sample *sample, Tally *tally);
const char *image_time(const Sample *sample, Tally *tally);
const char *image_tokens(const Sample *sample, Tally *tally);

/* For `cost`. */
double share_read_again(double cached_pct, double prompt_tokens);
double tries_per_success(double success_pct, double prompt_tokens);
