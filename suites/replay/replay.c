#include "suites/replay/replay.h"

#include <math.h>

#include "common/os/file_hash.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"
#include "suites/replay/record_reader.h"

/* The sample so far, which is a fair one of the records so far. */
typedef struct {
    Replay *replay;
    RecordReader reader;
    Rng rng;
    size_t seen; /* the records that hold a request */
    size_t first_line;
    /* In a file with times: the current stretch, if it will replace the sample once it is whole. */
    Record *stretch;
    size_t stretch_count;
    bool wants_stretch;
    bool reader_failed;
} Sampler;

static void release_records(Record **records, size_t *count) {
    for (size_t i = 0; i < *count; i++)
        record_release(&(*records)[i]);
    free(*records);
    *records = NULL;
    *count = 0;
}

static void move_record(Record *to, Record *from) {
    record_release(to);
    *to = *from;
    *from = (Record){0};
}

/* The file is cut into stretches of the sample's size, and the Nth replaces the sample once in N times. */
static void sample_stretch(Sampler *sampler, Record *record) {
    Replay *replay = sampler->replay;
    size_t size = replay->choice.most_requests;
    if (sampler->seen % size == 0)
        sampler->wants_stretch = rng_below(&sampler->rng, sampler->seen / size + 1) == 0;
    if (!sampler->wants_stretch)
        return;
    move_record(PUSH(sampler->stretch, sampler->stretch_count), record);
    if (sampler->stretch_count < size)
        return;
    release_records(&replay->records, &replay->record_count);
    replay->records = sampler->stretch;
    replay->record_count = size;
    sampler->stretch = NULL;
    sampler->stretch_count = 0;
}

/* This is reservoir sampling. */
static void sample_anywhere(Sampler *sampler, Record *record) {
    Replay *replay = sampler->replay;
    size_t size = replay->choice.most_requests, place = rng_below(&sampler->rng, sampler->seen + 1);
    if (replay->record_count < size)
        move_record(PUSH(replay->records, replay->record_count), record);
    else if (place < size)
        move_record(&replay->records[place], record);
}

static bool take_record(void *context, Record *record, Error *err) {
    Sampler *sampler = context;
    Replay *replay = sampler->replay;
    if (record->kind == RECORD_NONE) {
        replay->left_out++;
        return true;
    }
    bool is_timed = !isnan(record->time_s);
    if (!sampler->seen) {
        sampler->first_line = record->line;
        replay->format = record->format;
        replay->is_timed = is_timed;
    }
    if (is_timed != replay->is_timed)
        return FAIL(err, "it has %s \"timestamp\", unlike line %zu", is_timed ? "a" : "no",
                    sampler->first_line);
    replay->file_requests += record_requests(record);
    record->number = sampler->seen;
    if (is_timed)
        sample_stretch(sampler, record);
    else
        sample_anywhere(sampler, record);
    sampler->seen++;
    return true;
}

static bool feed(void *context, const void *bytes, size_t size, Error *err) {
    Sampler *sampler = context;
    sampler->reader_failed = !record_reader_feed(&sampler->reader, bytes, size, err);
    return !sampler->reader_failed;
}

static bool read_sample(Sampler *sampler, const Buf *content, Error *err) {
    Replay *replay = sampler->replay;
    bool ok = true;
    if (content) {
        const size_t piece = 1 << 16;
        replay->sha256 = hash_sha256(buf_text(content), content->length);
        for (size_t at = 0; ok && at < content->length; at += piece)
            ok = feed(sampler, content->data + at, MIN(piece, content->length - at), err);
    } else {
        ok = hash_scan_sha256(replay->path, feed, sampler, &replay->sha256, err);
    }
    if (!ok && !sampler->reader_failed)
        return false;
    if (!ok || !record_reader_end(&sampler->reader, err))
        return sampler->reader.record_line ? FAIL_IN(err, "%s:%zu", replay->path, sampler->reader.record_line)
                                           : FAIL_IN(err, "%s", replay->path);
    /* A last stretch that is not whole counts only if it is the only one. */
    if (!replay->record_count) {
        replay->records = sampler->stretch;
        replay->record_count = sampler->stretch_count;
        sampler->stretch = NULL;
        sampler->stretch_count = 0;
    }
    return replay->record_count || FAIL(err, "%s holds no request to replay", replay->path);
}

static void add_turns(Replay *replay, const Record *record) {
    ReplayRequest request = {.record = record, .output_tokens = record->output_tokens};
    bool is_conversation = record->kind == RECORD_CONVERSATION;
    const cJSON *message = NULL, *messages = json_get(record->body, "messages");
    cJSON_ArrayForEach(message, messages) {
        request.message_count++;
        request.prompt_tokens += message_tokens(message);
        if (is_conversation ? !message_ends_turn(message) : message->next != NULL)
            continue;
        if (is_conversation)
            request.output_tokens = message->next ? message_tokens(message->next) : 0;
        if (replay->count < replay->choice.most_requests)
            *PUSH(replay->requests, replay->count) = request;
        request.turn++;
    }
}

static void add_requests(Replay *replay, const Record *record) {
    replay->has_text |= record->body != NULL;
    replay->has_blocks |= record->block_count > 0;
    if (json_get(record->body, "messages")) {
        add_turns(replay, record);
        return;
    }
    *PUSH(replay->requests, replay->count) =
        (ReplayRequest){.record = record,
                        .prompt_tokens = record->body ? message_tokens(json_get(record->body, "prompt"))
                                                      : record->input_tokens,
                        .output_tokens = record->output_tokens};
}

static int compare_numbers(double a, double b) {
    return (a > b) - (a < b);
}

/* A time of NaN compares as equal. A log has its requests in the order in which they ended. */
static int by_time(const void *a, const void *b) {
    const ReplayRequest *first = a, *second = b;
    int order = compare_numbers(first->record->time_s, second->record->time_s);
    order = order ? order : compare_numbers((double)first->record->number, (double)second->record->number);
    return order ? order : compare_numbers((double)first->turn, (double)second->turn);
}

static int by_turn(const void *a, const void *b) {
    int order =
        compare_numbers((double)((const ReplayRequest *)a)->turn, (double)((const ReplayRequest *)b)->turn);
    return order ? order : by_time(a, b);
}

/* Conversations have several requests each, so not all of those in the sample may fit. They are shuffled, so
 * that each has the same chance. */
static void list_requests(Replay *replay, Rng *rng) {
    Record *records = replay->records;
    for (size_t i = replay->record_count; i > 1; i--) {
        size_t other = rng_below(rng, i);
        Record swapped = records[other];
        records[other] = records[i - 1];
        records[i - 1] = swapped;
    }
    for (size_t i = 0; i < replay->record_count && replay->count < replay->choice.most_requests; i++)
        add_requests(replay, &records[i]);
    qsort(replay->requests, replay->count, sizeof(ReplayRequest), by_time);
    replay->by_turn = xcalloc(replay->count, sizeof(ReplayRequest));
    for (size_t i = 0; i < replay->count; i++) {
        ReplayRequest *request = &replay->requests[i];
        request->due_s = replay->is_timed ? request->record->time_s - replay->requests->record->time_s : 0;
        replay->by_turn[i] = *request;
    }
    qsort(replay->by_turn, replay->count, sizeof(ReplayRequest), by_turn);
}

bool replay_read(Replay *replay, const char *path, const Buf *content, ReplayChoice choice, Error *err) {
    *replay = (Replay){.path = xstrdup(path), .choice = choice};
    Sampler sampler = {
        .replay = replay,
        .reader = {.block_tokens = choice.block_tokens, .take = take_record, .context = &sampler},
        .rng = rng_stream(choice.seed, 0)};
    bool ok = read_sample(&sampler, content, err);
    if (ok)
        list_requests(replay, &sampler.rng);
    release_records(&sampler.stretch, &sampler.stretch_count);
    record_reader_release(&sampler.reader);
    return ok;
}

void replay_release(Replay *replay) {
    release_records(&replay->records, &replay->record_count);
    free(replay->requests);
    free(replay->by_turn);
    free(replay->path);
    *replay = (Replay){0};
}
