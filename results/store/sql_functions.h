/* The functions that tokpace's own queries can call, so that they name and choose targets as the C code does:
 *
 *   target_label(name, params)  NAME[,key=value...], from those columns of `targets`
 *   is_chosen(list, name)       whether one item of the list chooses the name; a NULL list chooses all
 */
#pragma once

#include <stdbool.h>

struct sqlite3;

/* It stands between the items of a list. It is char(31) in SQL. */
#define LIST_SEPARATOR "\x1f"

bool sql_functions_add(struct sqlite3 *db);
/* An item chooses a target's whole label, or the start of a label up to a comma. */
bool list_chooses(const char *list, const char *name);
/* The caller frees it. `params` is JSON, or anything else for none. */
char *stored_target_label(const char *name, const char *params);
