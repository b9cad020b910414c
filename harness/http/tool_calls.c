#include "harness/http/tool_calls.h"

#include <stdlib.h>
#include <string.h>

#include "common/util/alloc.h"

/* These limits keep an endless reply from taking quadratic time. What is past them is not kept. */
enum { MOST_CALLS = 16, LONGEST_MEMBER = 16 << 10 };

static void append(cJSON *call, const char *key, const cJSON *piece, Buf *text) {
    char *more = json_to_text(piece);
    if (!more)
        return;
    buf_puts(text, more);
    const char *so_far = json_text(call, key) ? json_text(call, key) : "";
    if (call && strlen(so_far) < LONGEST_MEMBER) {
        char *whole = xprintf("%s%s", so_far, more);
        cJSON_DeleteItemFromObjectCaseSensitive(call, key);
        json_add_text(call, key, whole);
        free(whole);
    }
    free(more);
}

/* The call that the piece belongs to. Without an index, a name begins a new call. */
static cJSON *call_of(cJSON *calls, const cJSON *piece) {
    size_t count = (size_t)cJSON_GetArraySize(calls), index = count;
    if (!json_to_size(json_get(piece, "index"), &index) && count && !json_find(piece, "function.name"))
        index = count - 1;
    if (index < count)
        return cJSON_GetArrayItem(calls, (int)index);
    return count < MOST_CALLS ? json_push_object(calls) : NULL;
}

void tool_calls_add(cJSON **calls, const cJSON *pieces, Buf *text) {
    for (const cJSON *piece = cJSON_IsArray(pieces) ? pieces->child : NULL; piece; piece = piece->next) {
        if (!*calls)
            *calls = cJSON_CreateArray();
        cJSON *call = call_of(*calls, piece);
        append(call, "name", json_find(piece, "function.name"), text);
        append(call, "arguments", json_find(piece, "function.arguments"), text);
    }
}
