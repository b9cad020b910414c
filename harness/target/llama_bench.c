/* llama.cpp's llama-bench, run once for each request with that request's options appended. It times its own
 * decoding of random tokens, so a sample's arrivals are made from its two rates. */
#include <string.h>
#include <unistd.h>

#include "common/util/alloc.h"
#include "harness/target/event_queue.h"
#include "results/record/sample.h"
#include "results/text/embedded_json.h"

enum { LARGEST_OUTPUT = 4 << 20 };

typedef struct {
    bool described;
    size_t prompt_tokens, tokens; /* of the two tests that are running; 0 for none */
    Buf output;
    EventQueue events;
} Runs;

static bool launch(Target *target, size_t prompt_tokens, size_t tokens, size_t depth, Error *err) {
    Runs *runs = target->state;
    runs->prompt_tokens = prompt_tokens;
    runs->tokens = tokens;
    buf_clear(&runs->output);
    Buf command = {0};
    buf_printf(&command, "%s -p %zu -n %zu -r 1 -o json", target->command, prompt_tokens, tokens);
    /* Older versions do not know this one. */
    if (depth)
        buf_printf(&command, " -d %zu", depth);
    log_mark(&target->log);
    bool ok = target_start_child(target, &target->child, command.data, true, err);
    buf_release(&command);
    return ok;
}

/* The first start runs the smallest test, only to learn llama-bench's version and settings. */
static bool llama_bench_start(Target *target, Error *err) {
    Runs *runs = target->state = target->state ? target->state : xcalloc(1, sizeof *runs);
    target->detached = "runs afresh for each request";
    if (runs->described)
        event_queue_add(&runs->events, (Event){.kind = EVENT_READY});
    return runs->described || launch(target, 1, 0, 0, err);
}

static bool llama_bench_submit(Target *target, const Request *request, int64_t *sent_ns, Error *err) {
    *sent_ns = target->clock->now_ns(target->clock);
    return launch(target, request->has_prompt ? request->prompt_tokens : 0,
                  request->has_prompt && request->max_tokens == 1 ? 0 : request->max_tokens,
                  request->context_tokens, err);
}

static size_t llama_bench_descriptors(const Target *target, struct pollfd fds[TARGET_MOST_FDS]) {
    fds[0] = (struct pollfd){target->child.output_fd, POLLIN, 0};
    return target->child.pid > 0;
}

/* The commit that llama-bench prints may be a packager's, so it is not recorded as the source. The back ends
 * that it lists are those that were compiled in, not those that ran. */
static void describe(Runs *runs, const cJSON *test) {
    static const char *const SETTINGS[] = {"n_threads", "n_gpu_layers", "n_batch",
                                           "n_ubatch",  "flash_attn",   "type_k",
                                           "type_v",    "model_type",   "gpu_info"};
    cJSON *description = cJSON_CreateObject(), *settings = cJSON_AddObjectToObject(description, "settings");
    const char *commit = json_text(test, "build_commit");
    char *version = xprintf("b%.0f-%s", json_number(test, "build_number", 0), commit ? commit : "unknown");
    json_add_text(description, "engine", "llama-bench");
    json_add_text(description, "version", version);
    for (size_t i = 0; i < COUNT_OF(SETTINGS); i++)
        if (json_get(test, SETTINGS[i]))
            json_add_copy(settings, SETTINGS[i], json_get(test, SETTINGS[i]));
    json_add_text(settings, "compiled_backends", json_text(test, "backends"));
    runs->described = true;
    event_queue_add(&runs->events, (Event){.kind = EVENT_READY, .details = description});
    cJSON_Delete(description);
    free(version);
}

static bool read_time(const cJSON *test, size_t prompt_tokens, size_t tokens, int64_t *time_ns, Error *err) {
    if (json_number(test, "n_prompt", -1) != (double)prompt_tokens ||
        json_number(test, "n_gen", -1) != (double)tokens)
        return FAIL(err, "llama-bench ran another test than was asked for");
    double average_ns = json_number(test, "avg_ns", 0);
    *time_ns = average_ns >= 1 && average_ns < 1e18 ? (int64_t)average_ns : 0;
    return *time_ns || FAIL(err, "llama-bench gave no time for its test");
}

/* Makes up a request's events from the two times. In a real request the prompt yields the first token, so the
 * other tokens take one token's time less than the generation test did. */
static void add_events(Runs *runs, int64_t end_ns, int64_t prompt_ns, int64_t generation_ns) {
    int64_t token_ns = runs->tokens ? generation_ns / (int64_t)runs->tokens : 0;
    int64_t first_ns = end_ns - (generation_ns - token_ns);
    event_queue_add(&runs->events,
                    (Event){.kind = EVENT_START, .at_ns = first_ns - (prompt_ns ? prompt_ns : token_ns)});
    event_queue_add(&runs->events, (Event){.kind = EVENT_TOKENS, .at_ns = first_ns, .tokens = 1, .text = ""});
    if (runs->tokens > 1)
        event_queue_add(
            &runs->events,
            (Event){.kind = EVENT_TOKENS, .at_ns = end_ns, .tokens = runs->tokens - 1, .text = ""});
    event_queue_add(&runs->events, (Event){.kind = EVENT_DONE,
                                           .at_ns = end_ns,
                                           .prompt_tokens = runs->prompt_tokens,
                                           .flags = SAMPLE_OWN_TIMES});
}

static void take_test(void *tests, const FoundObject *found) {
    if (json_get(found->object, "n_prompt"))
        cJSON_AddItemToArray(tests, cJSON_Duplicate(found->object, true));
}

static bool read_times(const Runs *runs, const cJSON *tests, int64_t *prompt_ns, int64_t *generation_ns,
                       Error *err) {
    int expected = runs->prompt_tokens && runs->tokens ? 2 : 1;
    if (!tests->child)
        return FAIL(err, "llama-bench printed no JSON: '%.200s'", buf_text(&runs->output));
    if (cJSON_GetArraySize(tests) != expected)
        return FAIL(
            err,
            "llama-bench ran %d tests in place of %d; leave -p, -n, -d and lists of values out of its "
            "command",
            cJSON_GetArraySize(tests), expected);
    if (runs->prompt_tokens && !read_time(tests->child, runs->prompt_tokens, 0, prompt_ns, err))
        return false;
    return !runs->tokens ||
           read_time(cJSON_GetArrayItem(tests, expected - 1), 0, runs->tokens, generation_ns, err);
}

static bool read_output(Target *target, Error *err) {
    Runs *runs = target->state;
    /* Some back ends print a banner to standard output, and some set a locale with decimal commas. */
    const char *text = buf_text(&runs->output);
    cJSON *tests = cJSON_CreateArray();
    embedded_json_each(text, take_test, tests);
    int64_t prompt_ns = 0, generation_ns = 0;
    bool ok = read_times(runs, tests, &prompt_ns, &generation_ns, err);
    if (ok && runs->described)
        add_events(runs, target->clock->now_ns(target->clock), prompt_ns, generation_ns);
    else if (ok)
        describe(runs, tests->child);
    cJSON_Delete(tests);
    return ok;
}

static bool llama_bench_transfer(Target *target, Error *err) {
    Runs *runs = target->state;
    if (target->child.pid <= 0)
        return true;
    char piece[1 << 16];
    ssize_t size = read(target->child.output_fd, piece, sizeof piece);
    buf_add(&runs->output, piece, size > 0 ? (size_t)size : 0);
    if (size)
        return runs->output.length <= LARGEST_OUTPUT ||
               FAIL(err, "llama-bench printed over %d MiB", LARGEST_OUTPUT >> 20);
    Buf how = {0};
    bool ended = child_ended(&target->child, 30 * NS_PER_S, &how);
    bool ok = child_stop(&target->child, 0) ||
              FAIL(err, "llama-bench %s", ended ? how.data : "closed its output and did not end");
    buf_release(&how);
    return ok && read_output(target, err);
}

static bool llama_bench_next_event(Target *target, Event *event, Error *err) {
    (void)err;
    Runs *runs = target->state;
    *event = event_queue_next(&runs->events);
    return true;
}

static void llama_bench_stop(Target *target, bool cancel) {
    (void)cancel;
    Runs *runs = target->state;
    child_stop(&target->child, 0);
    event_queue_clear(&runs->events);
}

static void llama_bench_release(Target *target) {
    Runs *runs = target->state;
    buf_release(&runs->output);
    free(runs);
}

const TargetKind LLAMA_BENCH_KIND = {
    .name = "llama-bench",
    .one_shot = true,
    .start = llama_bench_start,
    .submit = llama_bench_submit,
    .descriptors = llama_bench_descriptors,
    .transfer = llama_bench_transfer,
    .next_event = llama_bench_next_event,
    .stop = llama_bench_stop,
    .release = llama_bench_release,
};
