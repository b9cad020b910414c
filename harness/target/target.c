#include "harness/target/target.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/choice.h"

#define SILENCE_TIMEOUT_S 60.0
/* A large model on a CPU reads about 10 tokens a second. */
#define TIMEOUT_PER_TOKEN_S 0.25
#define STOP_TIMEOUT_NS (60 * NS_PER_S)

static const TargetKind *const KINDS[] = {&DRIVER_KIND, &OPENAI_KIND, &OLLAMA_KIND, &LLAMA_BENCH_KIND};

static const char *kind_name(size_t row) {
    return KINDS[row]->name;
}

const TargetKind *target_kind(const char *name, Error *err) {
    size_t row = 0;
    return choice_find("target kind", name, kind_name, COUNT_OF(KINDS), &row, err) ? KINDS[row] : NULL;
}

void event_record(const Event *event, int64_t zero_ns, Sample *sample) {
    if (event->kind == EVENT_TOKENS) {
        sample_add_arrival(sample, event->at_ns - zero_ns, event->tokens)->bytes += strlen(event->text);
        reply_text_add(&sample->output, event->text);
    }
    if (event->kind != EVENT_DONE)
        return;
    sample->prompt_tokens = event->prompt_tokens;
    sample->cached_tokens = event->cached_tokens;
    sample->reports_cache = event->reports_cache;
    sample->drafts = event->drafts;
    sample->flags = event->flags;
    if (event->tokens)
        sample_recount(sample, event->tokens);
    reply_text_close(&sample->output, sample->tokens);
    sample->logprobs = sample->asks_logprobs ? cJSON_Duplicate(event->logprobs, true) : NULL;
    /* In a sliced request the engine's own timers kept running during the other side's turns, so they are
     * void. */
    sample->phases_ns = sample->sliced ? NULL : cJSON_Duplicate(event->details, true);
    sample->counters = cJSON_Duplicate(event->counters, true);
}

static void freeze_child(Target *target, bool settle) {
    child_freeze(&target->child);
    if (settle)
        child_settle(&target->child);
}

static void thaw_child(Target *target) {
    child_thaw(&target->child);
}

static Activity child_activity(const Target *target) {
    return process_tree_activity(&target->child.tree);
}

const Freezer CHILD_FREEZER = {freeze_child, thaw_child, child_activity};

bool target_takes_load(const Target *target, const Case *spec) {
    return !case_is_under_load(spec) || target->kind->concurrency ||
           (target->kind == &DRIVER_KIND && spec->load.concurrency == 1);
}

bool target_is_url(const Target *target) {
    return target->server.url && !target->command;
}

const Freezer *target_freezer(const Target *target) {
    return target->detached ? NULL : target->kind->freezer;
}

double target_start_timeout_s(const Target *target) {
    if (target->start_timeout_s > 0)
        return target->start_timeout_s;
    return target->timeout_s > 0 ? target->timeout_s : START_TIMEOUT_S;
}

double target_timeout_s(const Target *target, size_t unread_tokens) {
    return target->timeout_s > 0 ? target->timeout_s
                                 : SILENCE_TIMEOUT_S + TIMEOUT_PER_TOKEN_S * (double)unread_tokens;
}

void target_stop(Target *target, bool cancel) {
    Child stopper;
    Error ignored;
    if (target->stop_command) {
        child_thaw(&target->child);
        if (target_start_child(target, &stopper, target->stop_command, false, &ignored))
            child_stop(&stopper, STOP_TIMEOUT_NS);
    }
    target->kind->stop(target, cancel);
    target->wake_ns = 0;
}

void target_release(Target *target) {
    if (target->state && target->kind->release)
        target->kind->release(target);
    log_close(&target->log);
    strings_release(&target->env);
    strings_release(&target->features);
    const ServerSetup *server = &target->server;
    char *texts[] = {target->command, target->stop_command, target->env_if, server->url,
                     server->ready,   server->setup,        server->body,   server->served_model};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
}
