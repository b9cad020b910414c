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
     * void the request's times. */
    bool expects_cache;

    /* `name` is in lower case, without spaces and without its label. If the name is valid, this sets at least
     * the case's `prompt_tokens`, `tokens` and `has_prompt`. case_set_name checks their limits. */
    NameMatch (*read_name)(const char *name, Case *spec, Error *err);
    /* Adds the messages to a request whose other fields are set. They must depend only on the arguments.
     * `rng` differs from one request to the next, and request_shared_rng does not. To get a number that Case
     * has no field for, such as a count of turns, parse `spec->name` again; it may end in ":LABEL". A warm-up
     * after a restart lowers `spec->prompt_tokens`, which a workload may follow to save time. */
    void (*write_messages)(Request *request, const Case *spec, Rng *rng);
    /* Adds any settings that change the work and that are not in the name; see case_params. May be NULL. */
    void (*add_params)(const Case *spec, cJSON *params);
} Workload;

/* If the text at `*at` is `tag` and then a number, this reads the number and moves `*at` past it. */
bool name_take_count(const char **at, const char *tag, size_t *count);

/* Reads a case's name, which is a workload's own form and then perhaps ":LABEL". It sets the fields that the
 * name decides, and leaves those that a suite's keys set. */
bool case_set_name(Case *spec, const char *name, Error *err);
/* What the case asks of a target, as an object for the caller to delete. It is part of the key of a stored
 * series, so the object of an existing case must never change. */
cJSON *case_params(const Case *spec);
/* The request with this number, in a run with this seed. The caller releases it. */
Request case_request(const Case *spec, const Prompts *prompts, int64_t run_seed, size_t number);

/* The case to warm up with after a restart. The usual single warm-up shrinks to a few tokens, which is enough
 * once the target's files are in memory. A suite that asks for more warm-ups gets them all, in full. */
Case case_for_rewarming(const Case *spec);
/* What a restart will cost, given the time that loading and the case's first warm-up took. */
double case_restart_s(const Case *spec, int64_t load_ns, int64_t warmup_ns);
/* A short, greedy version of the case, in which log probabilities are asked for. */
Case case_for_logprobs(const Case *spec);
