/* The words for a culprit of a stored bisection. Its JSON may be damaged, or a stranger's. */
#include <math.h>

#include "common/git/git.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/report.h"
#include "results/store/sql_functions.h"

static const char *text_or_empty(const cJSON *object, const char *key) {
    const char *text = json_text(object, key);
    return text ? text : "";
}

static const char *why_no_single_one(const char *kind) {
    if (text_equal(kind, "range"))
        return "those before the last cannot be measured";
    return text_equal(kind, "drift") ? "the loss came gradually" : "noise hid which";
}

char *culprit_text(const History *history, const cJSON *culprit) {
    const char *id = text_or_empty(culprit, "commit"), *kind = json_text(culprit, "kind");
    char *good = version_name(history, text_or_empty(culprit, "good")), *bad = version_name(history, id);
    Buf text = {0};
    if (!text_equal(kind, "commit"))
        buf_printf(&text, "between %s and %s; %s", good, bad, why_no_single_one(kind));
    else if (!git_is_commit_id(id))
        buf_printf(&text, "between %s and %s, which are neighbours", good, bad);
    else
        buf_printf(&text, "%s%s%.200s", bad, json_text(culprit, "subject") ? ": " : "",
                   text_or_empty(culprit, "subject"));
    if (json_text(culprit, "through"))
        buf_printf(&text, " (in %s, brought in by %.10s)",
                   json_text(culprit, "within") ? json_text(culprit, "within") : "a merged branch",
                   json_text(culprit, "through"));
    free(bad);
    free(good);
    return buf_take(&text);
}

char *culprit_url(const History *history, const cJSON *culprit) {
    const char *id = json_text(culprit, "commit");
    bool is_one_commit = text_equal(json_text(culprit, "kind"), "commit") && git_is_commit_id(id);
    bool is_elsewhere = json_text(culprit, "within") != NULL;
    if (json_text(culprit, "changes") && (is_elsewhere || !is_one_commit))
        return xstrdup(json_text(culprit, "changes"));
    if (is_elsewhere)
        return commit_url(history, json_text(culprit, "through"));
    return is_one_commit ? commit_url(history, id) : range_url(history, json_text(culprit, "good"), id);
}

char *culprit_size_text(const cJSON *culprit, const char *cases) {
    for (const cJSON *row = json_first_item(culprit, "rows"); row; row = row->next) {
        Metric metric = metric_named(json_text(row, "metric"));
        if (!list_chooses(cases, text_or_empty(row, "case")))
            continue;
        double low = json_number(row, "low", NAN);
        Slowdown slowdown = {json_number(row, "slowdown_pct", NAN), low,
                             json_number(row, "high", isnan(low) ? NAN : INFINITY)};
        return change_clause(change_of_slowdown(metric, slowdown), json_text(row, "case"));
    }
    return NULL;
}
