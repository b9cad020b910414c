/* The workload that replays the user's own requests. One sample is a round of them all. `replay` keeps the
 * file's times, or sends one request after another if it has none. `replay@cN` and `replay@rN` set a load of
 * their own. */
#pragma once

#include "suites/replay/replay.h"
#include "suites/workload/workload.h"

extern const Workload REPLAY_WORKLOAD;

/* The rows of an option table for the ReplayKeys that lie at `offset`. */
#define REPLAY_OPTIONS(offset)                                                                               \
    {"replay",                                                                                               \
     "FILE",                                                                                                 \
     OPTION_TEXT,                                                                                            \
     (offset) + offsetof(ReplayKeys, path),                                                                  \
     "measure the requests in this JSONL, ShareGPT, Mooncake, BurstGPT or Azure file",                       \
     0,                                                                                                      \
     0},                                                                                                     \
        {"replay_speed",                                                                                     \
         "FACTOR",                                                                                           \
         OPTION_REAL,                                                                                        \
         (offset) + offsetof(ReplayKeys, speed),                                                             \
         "replay the file's times this many times as fast (1)",                                              \
         1e-6,                                                                                               \
         1e9},                                                                                               \
        {"replay_sample",                                                                                    \
         "N",                                                                                                \
         OPTION_INTEGER,                                                                                     \
         (offset) + offsetof(ReplayKeys, sample),                                                            \
         "replay at most this many of its requests (100)",                                                   \
         1,                                                                                                  \
         1e6},                                                                                               \
        {"replay_seed",                                                                                      \
         "N",                                                                                                \
         OPTION_INTEGER,                                                                                     \
         (offset) + offsetof(ReplayKeys, seed),                                                              \
         "chooses that sample (1)",                                                                          \
         1,                                                                                                  \
         0x1p53},                                                                                            \
    {                                                                                                        \
        "replay_block_tokens", "N", OPTION_INTEGER, (offset) + offsetof(ReplayKeys, block_tokens),           \
            "the tokens that each of a trace's hash_ids stands for (512)", 1, CASE_MOST_TOKENS               \
    }

/* `over`, with the keys of `under` for those that it does not set. */
ReplayKeys replay_keys_overlay(ReplayKeys under, ReplayKeys over);
/* The sample that the keys ask for. */
ReplayChoice replay_keys_choice(const ReplayKeys *keys);
/* Gives a case of this workload its requests, which it borrows. It cannot be measured before that. */
bool replay_case_bind(Case *spec, const Replay *replay, Error *err);
/* The time from the first request of a round to its last, for a bound case that keeps the file's times. */
double replay_case_round_s(const Case *spec);
/* A sentence that says what a bound case sends. The caller frees it. */
char *replay_case_describe(const Case *spec);
/* Whether the case sends the user's text, so that nothing which could repeat it may be kept or shown. */
bool case_is_private(const Case *spec);
