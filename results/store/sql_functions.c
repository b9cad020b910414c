#include "results/store/sql_functions.h"

#include <sqlite3.h>
#include <stdlib.h>
#include <string.h>

#include "results/record/summary_table.h"

bool list_chooses(const char *list, const char *name) {
    for (const char *item = list; item;) {
        size_t length = strcspn(item, LIST_SEPARATOR);
        if (strncmp(item, name, length) == 0 && (!name[length] || name[length] == ','))
            return true;
        item = item[length] ? item + length + 1 : NULL;
    }
    return !list;
}

char *stored_target_label(const char *name, const char *params) {
    cJSON *json = json_parse(params, strlen(params));
    char *label = target_label_of(name, cJSON_IsObject(json) ? json : NULL);
    cJSON_Delete(json);
    return label;
}

static const char *text_of(sqlite3_value *value) {
    const unsigned char *text = sqlite3_value_text(value);
    return text ? (const char *)text : "";
}

static void target_label(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    sqlite3_result_text(context, stored_target_label(text_of(arguments[0]), text_of(arguments[1])), -1, free);
}

static void is_chosen(sqlite3_context *context, int count, sqlite3_value **arguments) {
    (void)count;
    sqlite3_result_int(context,
                       list_chooses((const char *)sqlite3_value_text(arguments[0]), text_of(arguments[1])));
}

bool sql_functions_add(sqlite3 *db) {
    const int flags = SQLITE_UTF8 | SQLITE_DETERMINISTIC | SQLITE_DIRECTONLY;
    return sqlite3_create_function(db, "target_label", 2, flags, NULL, target_label, NULL, NULL) ==
               SQLITE_OK &&
           sqlite3_create_function(db, "is_chosen", 2, flags, NULL, is_chosen, NULL, NULL) == SQLITE_OK;
}
