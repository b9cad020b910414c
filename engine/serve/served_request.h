/* What a request has in either protocol, HTTP or the driver's: its generation, and the bytes of its reply.
 * Each protocol's own struct starts with one. It holds pointers into itself, so it must not be moved. */
#pragma once

#include "engine/runner/generation.h"
#include "engine/serve/call_reader.h"

typedef struct ServedRequest ServedRequest;

struct ServedRequest {
    /* Is called after each batch, and after each further token of that batch. It writes to `out`. */
    void (*advance)(ServedRequest *served);
    /* Frees what the protocol's own struct has beyond this one. May be NULL. */
    void (*release)(ServedRequest *served);
    GenerationRequest request;
    Generation generation;
    Buf prompt;
    Grammar grammar;
    CallReader reader;
    size_t written; /* the tokens that `advance` has handled */
    bool streams, finished;
    Buf out; /* the caller removes what it has sent */
};

/* Sets the prompt, and returns false unless it is a text or a list of token ids below `n_vocab`. */
bool served_set_prompt(ServedRequest *served, const cJSON *prompt, size_t n_vocab);
/* Sets the prompt from the "messages" and "tools" of `json`, and the grammar from those tools and `schema`,
 * which may be NULL. */
bool served_read_chat(ServedRequest *served, const Vocab *vocab, const cJSON *json, const cJSON *schema,
                      Error *err);
/* The same for a plain prompt, which the caller sets. It refuses tools. */
bool served_read_schema(ServedRequest *served, const cJSON *json, const cJSON *schema, Error *err);
bool served_read_speculate(ServedRequest *served, const cJSON *json, Error *err);
/* Whether there is a token that `advance` has not handled, which then counts as handled. */
bool served_take_token(ServedRequest *served);
/* Ends the line and the object that is open in `out` with the members of `rest`, which is deleted. */
void served_end_object(ServedRequest *served, cJSON *rest);
/* Frees `served` itself too, which may be NULL. */
void served_free(ServedRequest *served);
