#include "suites/workload/replay_case.h"

#include <ctype.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/path.h"
#include "common/util/text.h"

extern const Workload UNDER_LOAD_WORKLOAD;

enum { USUAL_SAMPLE = 100, USUAL_SEED = 1, USUAL_BLOCK_TOKENS = 512 };
/* The limit on a reply if its request sets none. */
enum { USUAL_MAX_TOKENS = 512 };
/* A round's requests are all written before it begins, and these bound their memory and their times. */
#define MOST_ROUND_TOKENS 2.5e8
#define LONGEST_ROUND_S (7 * 24 * 3600.0)
/* Each round's text opens with this many words of its own. */
enum { OPENING_WORDS = 2 };

ReplayKeys replay_keys_overlay(ReplayKeys under, ReplayKeys over) {
    return (ReplayKeys){.path = over.path ? over.path : under.path,
                        .speed = over.speed > 0 ? over.speed : under.speed,
                        .sample = over.sample ? over.sample : under.sample,
                        .seed = over.seed ? over.seed : under.seed,
                        .block_tokens = over.block_tokens ? over.block_tokens : under.block_tokens};
}

static ReplayKeys with_defaults(ReplayKeys keys) {
    return replay_keys_overlay((ReplayKeys){NULL, 1, USUAL_SAMPLE, USUAL_SEED, USUAL_BLOCK_TOKENS}, keys);
}

ReplayChoice replay_keys_choice(const ReplayKeys *keys) {
    ReplayKeys all = with_defaults(*keys);
    return (ReplayChoice){(size_t)all.sample, (uint64_t)all.seed, (size_t)all.block_tokens};
}

/* The load after "replay" is written as it is after the lengths of any other case. */
static NameMatch read_name(const char *name, Case *spec, Error *err) {
    const char *load = text_after(name, "replay");
    if (!load || (*load && *load != '@'))
        return NAME_IS_NOT_OURS;
    char *like = xprintf("tg2%s", *load ? load : "@c1");
    NameMatch match = UNDER_LOAD_WORKLOAD.read_name(like, spec, err);
    free(like);
    return match;
}

static size_t max_tokens_of(const ReplayRequest *request, const Case *spec) {
    size_t own = request->output_tokens ? request->output_tokens : request->record->max_tokens,
           limit = (size_t)spec->work.reply_tokens;
    if (!own)
        return limit ? limit : USUAL_MAX_TOKENS;
    return limit ? MIN(own, limit) : own;
}

double replay_case_round_s(const Case *spec) {
    return spec->replay->requests[spec->replay->count - 1].due_s / spec->work.replay.speed;
}

bool replay_case_bind(Case *spec, const Replay *replay, Error *err) {
    Load *load = &spec->load;
    bool names_load = strchr(spec->name, '@');
    if (!replay->is_timed && spec->work.replay.speed > 0 && spec->work.replay.speed != 1)
        return FAIL(err,
                    "%s has no times to speed up; set a load with --case replay@c4 or --case replay@r2.5",
                    replay->path);
    spec->replay = replay;
    spec->work.replay = with_defaults(spec->work.replay);
    load->keeps_times = replay->is_timed && !names_load;
    if (load->keeps_times)
        load->concurrency = 0;
    if (load->concurrency > replay->count)
        return FAIL(err, "the case %s needs at least %zu requests, and has %zu from %s", spec->name,
                    load->concurrency, replay->count, replay->path);
    load->requests = (int64_t)replay->count;
    double tokens = 0;
    spec->prompt_tokens = spec->tokens = 1;
    for (const ReplayRequest *each = replay->requests; each < replay->requests + replay->count; each++) {
        spec->prompt_tokens = MAX(spec->prompt_tokens, each->prompt_tokens);
        spec->tokens = MAX(spec->tokens, max_tokens_of(each, spec));
        tokens += (double)each->prompt_tokens;
    }
    if (load->keeps_times && replay_case_round_s(spec) > LONGEST_ROUND_S)
        return FAIL(err, "%s: a round would last %.0f days; raise --replay-speed, or check the file's times",
                    replay->path, replay_case_round_s(spec) / (24 * 3600));
    return tokens <= MOST_ROUND_TOKENS ||
           FAIL(err, "%s: a round would send over %.0f tokens; lower --replay-sample", replay->path,
                MOST_ROUND_TOKENS);
}

/* Makes text of about `count` tokens: common words in lower case, each of which is one token in most
 * vocabularies. A shorter text from the same generator is the beginning of a longer one. */
static void add_words(Buf *text, const Prompts *prompts, size_t count, Rng rng) {
    for (size_t i = 0; i < count; i++) {
        const char *word = prompts_opening_word(prompts, (size_t)rng_next(&rng));
        buf_putc(text, ' ');
        buf_putc(text, (char)tolower((unsigned char)*word));
        buf_puts(text, word + 1);
    }
}

/* Every round has the same requests, which a server's cache would remember. So the text that comes first is
 * the round's own. Within a round, requests share what they do in the file. */
static void add_opening(Buf *text, const Request *request, size_t number) {
    buf_puts(text, prompts_opening_word(request->prompts, (size_t)request->run_seed + number));
    add_words(text, request->prompts, OPENING_WORDS - 1, rng_stream((uint64_t)request->run_seed, number));
}

static void write_lengths(Request *request, const Record *record, size_t block_tokens, Rng *rng) {
    Buf text = {0};
    add_opening(&text, request, request->number - (record->block_count ? request->place : 0));
    for (size_t block = 0, done = OPENING_WORDS; done < record->input_tokens; block++) {
        bool is_shared = block < record->block_count;
        size_t end = is_shared ? MIN((block + 1) * block_tokens, record->input_tokens) : record->input_tokens;
        add_words(&text, request->prompts, end - MIN(done, end),
                  is_shared ? rng_stream(0, record->blocks[block]) : *rng);
        done = MAX(done, end);
    }
    request_add_message(request, "user", buf_take(&text));
}

static void write_text(Request *request, const ReplayRequest *recorded) {
    const cJSON *body = recorded->record->body, *messages = json_get(body, "messages");
    if (!messages)
        request_add_message(request, "user", xstrdup(json_text(body, "prompt")));
    for (const cJSON *each = messages ? messages->child : NULL;
         each && request->message_count < recorded->message_count; each = each->next)
        request_add_message(request, message_role(each), message_text(each))->recorded = each;
    Buf first = {0};
    add_opening(&first, request, request->number - request->place);
    buf_printf(&first, ".\n%s", request->messages->content);
    free(request->messages->content);
    request->messages->content = buf_take(&first);
}

/* A request that names any sampler has its own settings, and not the suite's. */
static void use_own_sampler(Request *request, const cJSON *body) {
    for (const Option *key = SAMPLING_OPTIONS; key->name; key++)
        if (json_get(body, key->name)) {
            sampling_from_json(&request->sampling, body, &(Error){0});
            /* That is the default of OpenAI's API. */
            if (!json_get(body, "temperature"))
                request->sampling.temperature = 1;
            return;
        }
}

static void write_messages(Request *request, const Case *spec, Rng *rng) {
    const Replay *replay = spec->replay;
    const ReplayRequest *recorded =
        &(spec->load.concurrency == 1 ? replay->requests : replay->by_turn)[request->place];
    const Record *record = recorded->record;
    request->prompt_tokens = recorded->prompt_tokens;
    request->max_tokens = max_tokens_of(recorded, spec);
    request->due_ns = spec->load.keeps_times ? s_to_ns(recorded->due_s / spec->work.replay.speed) : 0;
    request->recorded = record->body;
    request->line = record->line;
    request->is_private = replay->has_text;
    request->is_completion = !recorded->message_count;
    request->may_end_early = !recorded->output_tokens && !json_flag(record->body, "ignore_eos", false);
    use_own_sampler(request, record->body);
    if (record->body)
        write_text(request, recorded);
    else
        write_lengths(request, record, replay->choice.block_tokens, rng);
}

/* Only what changes the requests is here, so a series goes on if the file is moved. */
static void add_params(const Case *spec, cJSON *params) {
    const Replay *replay = spec->replay;
    UNDER_LOAD_WORKLOAD.add_params(spec, params);
    if (!replay)
        return;
    json_add_text(params, "replay_sha256", replay->sha256.hex);
    json_add_text(params, "replay_format", replay->format);
    json_add_size(params, "replay_file_requests", replay->file_requests);
    if (replay->count < replay->file_requests)
        json_add_size(params, "replay_seed", (size_t)replay->choice.seed);
    if (replay->has_blocks)
        json_add_size(params, "replay_block_tokens", replay->choice.block_tokens);
    if (spec->load.keeps_times) {
        cJSON_DeleteItemFromObjectCaseSensitive(params, "rate");
        cJSON_AddNumberToObject(params, "replay_speed", spec->work.replay.speed);
    }
}

char *replay_case_describe(const Case *spec) {
    const Replay *replay = spec->replay;
    Buf text = {0};
    buf_printf(&text, "Each round of %s is ", spec->name);
    if (replay->count < replay->file_requests)
        buf_printf(&text, "a sample of %zu from ", replay->count);
    buf_printf(&text, "the %zu request%s in %s (%s, SHA-256 %.12s)", replay->file_requests,
               replay->file_requests == 1 ? "" : "s", path_name(replay->path), replay->format,
               replay->sha256.hex);
    if (spec->load.keeps_times)
        buf_printf(&text, ", sent over %.1f s at %g times the file's speed", replay_case_round_s(spec),
                   spec->work.replay.speed);
    else if (spec->load.concurrency == 1)
        buf_puts(&text, ", sent one after another");
    buf_putc(&text, '.');
    if (replay->left_out)
        buf_printf(&text, " Entries that are left out, since they failed or have no prompt: %zu.",
                   replay->left_out);
    return buf_take(&text);
}

bool case_is_private(const Case *spec) {
    return spec->replay && spec->replay->has_text;
}

const Workload REPLAY_WORKLOAD = {
    .examples = "replay, replay@c8, replay@r2.5",
    .expects_cache = true,
    .feature = "replayed requests",
    .gate = METRIC_BIT(METRIC_TASK_MS) | METRIC_BIT(METRIC_TTFT_MS) | METRIC_BIT(METRIC_GEN_TPS),
    .metrics = METRIC_BIT(METRIC_CACHED_PCT) | METRIC_BIT(METRIC_TASK_MS),
    .keys = "replay replay_speed replay_sample replay_seed replay_block_tokens reply_tokens",
    .read_name = read_name,
    .write_messages = write_messages,
    .add_params = add_params,
};
