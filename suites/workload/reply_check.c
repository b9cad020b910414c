#include "suites/workload/reply_check.h"

#include <string.h>

#include "common/formats/json_schema.h"
#include "common/util/text.h"

static bool text_follows(const char *text, const cJSON *schema) {
    cJSON *value = text ? json_parse(text, strlen(text)) : NULL;
    bool follows = json_schema_accepts(schema, value);
    cJSON_Delete(value);
    return follows;
}

static bool is_well_formed(const cJSON *call, const cJSON *tools) {
    for (const cJSON *tool = tools->child; tool; tool = tool->next)
        if (text_equal(json_find_text(tool, "function.name"), json_text(call, "name")))
            return text_follows(json_text(call, "arguments"), json_find(tool, "function.parameters"));
    return false;
}

Validity reply_check(const Request *request, const char *answer, const cJSON *calls) {
    if (request->schema)
        return text_follows(answer, request->schema) ? REPLY_VALID : REPLY_MALFORMED;
    if (!request->tools)
        return REPLY_UNCHECKED;
    /* Only the first call counts, since the limit on tokens may cut off a later one. */
    return calls && calls->child && is_well_formed(calls->child, request->tools) ? REPLY_VALID
                                                                                 : REPLY_MALFORMED;
}
