/* One request to a target, in a form that every kind of target can translate into its own. */
#pragma once

#include "results/record/sample.h"
#include "suites/workload/images.h"
#include "suites/workload/prompts.h"

typedef struct {
    const char *role; /* "system", "user", "assistant" or "tool" */
    char *content;
    /* {"id", "name", "arguments": {...}} of the call that an assistant makes or a tool answers; or NULL. */
    cJSON *call;
    /* The message as a replayed file has it, for what it holds beside its text; or NULL. It is borrowed. */
    const cJSON *recorded;
} Message;

/* It owns all that it points to, except `prompts`, `recorded` and `other_model`. The run's seed and the
 * request's number decide it completely, so both sides of a comparison get the same request, whatever they
 * answered before. */
typedef struct Request {
    const Prompts *prompts;
    int64_t run_seed;
    size_t number; /* counts the requests of the run */
    size_t place;  /* counts those of its round under load; otherwise 0 */

    Message *messages;
    size_t message_count;
    char *context;    /* text that the target reads before the clock starts; NULL at depth 0 */
    cJSON *schema;    /* the JSON Schema that the reply must follow, or NULL */
    cJSON *tools;     /* an array in OpenAI's form, of which the reply must call one; or NULL */
    Images images;    /* they go before the text of the last message */
    bool asks_drafts; /* a target that speculates, or reports that, only on request is asked to */
    bool embeds;      /* each message is an input, and the reply has a vector for each */

    double pause_s;          /* the target is left idle for this long first, except in a warm-up */
    bool may_reload;         /* so the server is asked first whether it has the model loaded */
    bool to_other_model;     /* it is not for the target's own model */
    const char *other_model; /* that model's name, which is borrowed; NULL for the server's only other one */

    /* These are for a replay. */
    const cJSON *recorded; /* the `body` of a Record, for its tools, format and the like; or NULL */
    size_t line;           /* of the file, or 0 */
    int64_t due_ns;        /* since its round began, if the case keeps times */
    bool is_completion;    /* its one message is a prompt, which needs no chat template */
    bool may_end_early;    /* `max_tokens` is only a limit, so the server is not told to go on to it */
    bool is_private;       /* it has the user's text, so no words of the target's may be kept */

    /* Requests that are sent first, one after another, and belong to the same sample. They have no earlier
     * ones of their own. Their times are kept, but only the last request gives ttft_ms and the like. */
    struct Request *earlier;
    size_t earlier_count;
    char step[STEP_NAME_SIZE]; /* as in a Sample */

    /* These come from the case, and from its workload's row. */
    size_t prompt_tokens, context_tokens, max_tokens;
    bool has_prompt, reconnects;
    bool exact_lengths, expects_cache;
    bool overlaps; /* other requests of its round may be in flight beside it */
    Sampling sampling;

    uint32_t seed;   /* for the target's sampler */
    size_t logprobs; /* how many of the likeliest tokens to give at each position; 0 for a timed request */
} Request;

/* Takes over `content`, which must come from malloc. `role` is a literal. */
Message *request_add_message(Request *request, const char *role, char *content);
/* Removes the messages from the index `first` on. */
void request_drop_messages(Request *request, size_t first);
void request_name_step(Request *request, const char *format, ...) PRINTF_LIKE(2, 3);
/* A copy without the earlier requests, for the caller to release. */
Request request_copy(const Request *request);
/* Appends a copy of `step` as it is now to the earlier requests. `step` may be `request` itself. */
void request_add_earlier(Request *request, const Request *step);
/* Makes `request` a copy of `step`, apart from its earlier requests. */
void request_end_with(Request *request, const Request *step);
/* The `opener` to give prompts_text for text that must miss the server's cache. It differs from one request
 * to the next. */
size_t request_opener(const Request *request);
/* A generator that is the same for every request of the run, for text that they share. */
Rng request_shared_rng(const Request *request);
/* The messages as one prompt, for a target that has no chat API. A single message is its content alone.
 * Several each get a line that starts with their role, and "assistant:" follows. The caller frees it. */
char *messages_as_prompt(const Message *messages, size_t count);
/* The number of tokens to which a driver is told to cut `prompt`. Without `exact_lengths`, it is so high that
 * nothing is cut. */
size_t request_token_limit(const Request *request, const char *prompt);
void request_release(Request *request);
