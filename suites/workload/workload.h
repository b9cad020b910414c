/* A workload is a kind of work that a case can ask for. It reads the case's name, and writes the messages of
 * its requests. Measuring, pairing, statistics, the store and the reports are the same for every workload.
 *
 * Each workload is one file in this folder, and one entry of WORKLOADS in workload.c. CONTRIBUTING.md has the
 * steps for adding one. */
#pragma once

#include "results/record/case.h"
#include "suites/workload/request.h"

typedef enum {
    NAME_IS_NOT_OURS, /* the next workload is asked */
    NAME_IS_VALID,
    NAME_IS_INVALID, /* it has this workload's form, and the error says what is wrong with it */
} NameMatch;

typedef struct Workload {
    /* Names of its cases, separated by ", ". They are shown to someone who mistypes a name. */
    const char *examples;
    /* Each request is one message, which is cut to exactly the case's number of prompt tokens. Otherwise the
     * target reads the messages whole, and the case's `prompt_tokens` need only be an estimate. */
    bool exact_lengths;
    /* Its requests share a prefix on purpose. The server is then asked to use its cache, and a hit does not
     * void the request's times. With `exact_lengths`, that prefix is the request's context. */
    bool expects_cache;
    /* What it tries beyond plain requests, in words that fit "Not checked: ...". NULL for none. */
    const char *feature;
    /* A target may lack that feature. If it refuses the case's first request, that is no error. */
    bool may_be_refused;
    /* The word that a driver must list among its "features" to get these requests, or NULL. */
    const char *driver_feature;
    bool needs_server;     /* the driver protocol cannot carry its requests */
    bool embeds;           /* it asks for vectors, from a model that may be unable to generate */
    bool runs_whole;       /* its requests may start processes or wait on timers, so they are never sliced */
    bool warms_up_in_full; /* after a restart too; see case_for_rewarming */
    MetricSet gate;        /* what its cases gate in place of the usual ttft_ms and gen_tps; may be 0 */
    MetricSet metrics;     /* those with NEEDS_WORKLOAD that its cases have */
    const char *keys;      /* the names of the WORK_KEYS that it takes, separated by spaces; or NULL */

    /* `name` is in lower case, without spaces and without its label. If the name is valid, this sets at least
     * the case's `prompt_tokens`, `tokens` and `has_prompt`. case_set_name checks their limits. */
    NameMatch (*read_name)(const char *name, Case *spec, Error *err);
    /* Called after the name is read, and again after the suite's keys are. It gives defaults to the `keys`
     * that are 0, sets `prompt_tokens` and `tokens` from them, and refuses what makes no sense. May be NULL.
     */
    bool (*apply_keys)(Case *spec, Error *err);
    /* For a name that stands for several cases, adds their names without a label. May be NULL. */
    void (*expand)(const Case *spec, Strings *names);
    /* Adds the messages to a request whose other fields are set. They must depend only on the arguments.
     * `rng` differs from one request to the next, and request_shared_rng does not. For a sequence, such as
     * the turns of a conversation, it also adds the earlier requests. */
    void (*write_messages)(Request *request, const Case *spec, Rng *rng);
    /* Adds any settings that change the work and that are not among its `keys`; see case_params. May be NULL.
     */
    void (*add_params)(const Case *spec, cJSON *params);
    /* For a feature that a target may ignore without an error. It is given the case's first sample, and
     * returns how that shows, or NULL if the target has the feature. May be NULL. */
    const char *(*why_unserved)(const Sample *sample);
} Workload;

/* If the text at `*at` is `tag` and then a number, this reads the number and moves `*at` past it. */
bool name_take_count(const char **at, const char *tag, size_t *count);

/* Reads a case's name, which is a workload's own form and then perhaps ":LABEL". It sets the fields that the
 * name decides, and leaves those that a suite's keys set. */
bool case_set_name(Case *spec, const char *name, Error *err);
/* Call it after a suite's keys have changed the case. */
bool case_apply_keys(Case *spec, Error *err);
/* Adds the names that `name` stands for. Numbers with slashes, as in "tg64@c1/2/4", give one name for each.
 */
bool case_names_expand(const char *name, Strings *names, Error *err);
/* What the case asks of a target, as an object for the caller to delete. It is part of the key of a stored
 * series, so the object of an existing case must never change. */
cJSON *case_params(const Case *spec);
/* The request with this number, in a run with this seed. The caller releases it. */
Request case_request(const Case *spec, const Prompts *prompts, int64_t run_seed, size_t number);
/* The same for a place in the round that begins with the request `first`. */
Request case_round_request(const Case *spec, const Prompts *prompts, int64_t run_seed, size_t first,
                           size_t place);

/* The case to warm up with after a restart. The usual single warm-up shrinks to a plain request of a few
 * tokens, which is enough once the target's files are in memory. A suite that asks for more warm-ups gets
 * them all, in full. */
Case case_for_rewarming(const Case *spec);
/* What a restart will cost, given the time that loading and the case's first warm-up took. */
double case_restart_s(const Case *spec, int64_t load_ns, int64_t warmup_ns);
/* A short, greedy version of the case, in which log probabilities are asked for. */
Case case_for_logprobs(const Case *spec);
