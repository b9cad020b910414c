#include "harness/http/logprobs.h"

#include <math.h>
#include <string.h>

/* More than this is never asked for, and would only fill the store. */
enum { MOST_POSITIONS = 32, MOST_ALTERNATIVES = 20, LONGEST_TOKEN = 256 };

/* Tokens that have the same text, such as control tokens, are added up to one probability. */
static void add_chance(cJSON *likeliest, const char *token, const cJSON *logprob) {
    double value = cJSON_GetNumberValue(logprob);
    if (!token || strlen(token) > LONGEST_TOKEN || !(value <= 0.01 && isfinite(value)) ||
        cJSON_GetArraySize(likeliest) >= MOST_ALTERNATIVES)
        return;
    cJSON *known = cJSON_GetObjectItemCaseSensitive(likeliest, token);
    if (known)
        cJSON_SetNumberHelper(known, fmax(log(exp(known->valuedouble) + exp(value)), known->valuedouble));
    else
        cJSON_AddNumberToObject(likeliest, token, value);
}

/* `alternatives` is a list of entries, or an object from text to log probability. */
static void add_position(cJSON **positions, const char *token, const cJSON *logprob,
                         const cJSON *alternatives) {
    cJSON *likeliest = cJSON_CreateObject();
    const cJSON *each = NULL;
    cJSON_ArrayForEach(each, alternatives) {
        add_chance(likeliest, each->string ? each->string : json_text(each, "token"),
                   each->string ? each : json_get(each, "logprob"));
    }
    if (token && !json_get(likeliest, token))
        add_chance(likeliest, token, logprob);
    if (!token || strlen(token) > LONGEST_TOKEN || !likeliest->child ||
        cJSON_GetArraySize(*positions) >= MOST_POSITIONS) {
        cJSON_Delete(likeliest);
        return;
    }
    cJSON *position = cJSON_CreateArray();
    cJSON_AddItemToArray(position, cJSON_CreateString(token));
    cJSON_AddItemToArray(position, likeliest);
    *positions = *positions ? *positions : cJSON_CreateArray();
    cJSON_AddItemToArray(*positions, position);
}

void logprobs_add_entry(cJSON **positions, const cJSON *entry) {
    if (json_get(entry, "logprob") || json_get(entry, "top_logprobs"))
        add_position(positions, json_text(entry, "token"), json_get(entry, "logprob"),
                     json_get(entry, "top_logprobs"));
}

void logprobs_add_all(cJSON **positions, const cJSON *logprobs) {
    const cJSON *entries = cJSON_IsArray(logprobs) ? logprobs : json_get(logprobs, "content"), *each = NULL;
    cJSON_ArrayForEach(each, entries) {
        logprobs_add_entry(positions, each);
    }
    const cJSON *tokens = json_get(logprobs, "tokens");
    for (int i = 0; !entries && i < MOST_POSITIONS && cJSON_GetArrayItem(tokens, i); i++)
        add_position(positions, cJSON_GetStringValue(cJSON_GetArrayItem(tokens, i)),
                     cJSON_GetArrayItem(json_get(logprobs, "token_logprobs"), i),
                     cJSON_GetArrayItem(json_get(logprobs, "top_logprobs"), i));
}
