/* The requests that a replay sends: all those of a file, or a seeded sample. The file is read once, and only
 * the sample stays in memory.
 *
 * A sample of a file with times is a stretch of consecutive requests, which keeps their bursts and the
 * prefixes that they share. A sample of any other file is spread over all of it. */
#pragma once

#include "common/util/hash.h"
#include "suites/replay/record.h"

typedef struct {
    size_t most_requests;
    uint64_t seed;
    size_t block_tokens; /* in each of a trace's blocks */
} ReplayChoice;

typedef struct {
    const Record *record;
    size_t turn;          /* of a conversation, from 0 */
    size_t message_count; /* the record's messages that it has; 0 if the record has none */
    size_t prompt_tokens; /* an estimate, unless the record has only lengths */
    size_t output_tokens; /* the length that its reply had, or 0 */
    double due_s;         /* since the first request; 0 in a file without times */
} ReplayRequest;

typedef struct Replay {
    char *path;
    ReplayChoice choice;
    Hash sha256;        /* of the whole file */
    const char *format; /* as in its first Record */
    bool is_timed, has_text, has_blocks;
    size_t file_requests;
    size_t left_out; /* the file's records that hold no request */
    Record *records;
    size_t record_count;
    /* Both have `count` items. `requests` is in the order of time, or else of the file. `by_turn` has every
     * conversation's first turn before any second turn, for sending several requests at once. */
    ReplayRequest *requests, *by_turn;
    size_t count;
} Replay;

/* Reads `path`, or `content` in its place unless that is NULL. An error starts with "PATH:LINE" or with the
 * path. Release `replay` afterwards, even on failure. */
bool replay_read(Replay *replay, const char *path, const Buf *content, ReplayChoice choice, Error *err);
void replay_release(Replay *replay);
