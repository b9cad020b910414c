/* The names of the history's series, points and versions, and their links. */
#include <string.h>

#include "common/git/git.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "reports/history/history.h"
#include "reports/render/wording.h"

enum { LONGEST_PARAM = 24, MOST_PARAMS = 3 };

const char *series_metric_name(const Series *series) {
    return series->metric < METRIC_COUNT ? METRICS[series->metric].name : "value";
}

/* Equal texts of a history have equal addresses. */
static bool is_namesake(const Series *a, const Series *b) {
    return a->target == b->target && a->case_name == b->case_name && a->metric == b->metric;
}

char *series_target_text(const History *history, const Series *series) {
    const RunSource *own = history_source(history, series, series->count - 1);
    bool has_other_model = false, has_other_machine = false, has_untracked_twin = false;
    for (const Series *other = history->series; other < history->series + history->series_count; other++) {
        if (other->target != series->target || other->case_name != series->case_name)
            continue;
        const RunSource *source = history_source(history, other, other->count - 1);
        has_other_model |= source->model != own->model;
        has_other_machine |= !series->origin && !other->origin && source->machine_key != own->machine_key;
        has_untracked_twin |= series->origin && !other->origin;
    }
    Buf text = {0};
    buf_puts(&text, series->target);
    if (has_other_model && own->model)
        buf_printf(&text, " with %s", own->model);
    if (has_other_machine && own->machine)
        buf_printf(&text, " on %s", own->machine);
    if (has_untracked_twin)
        buf_puts(&text, " (tracked)");
    else if (own->imported)
        buf_puts(&text, " (imported, unpaired)");
    return buf_take(&text);
}

static cJSON *params_of(const Series *series) {
    return series->case_params ? json_parse(series->case_params, strlen(series->case_params)) : NULL;
}

/* Adds what the series' case has and the other's lacks. A replay's other parameters follow from its file. */
static void add_differences(Strings *parts, const Series *series, const Series *other) {
    cJSON *own = params_of(series), *others = params_of(other);
    const char *content = json_text(own, "replay_sha256");
    Strings found = {0};
    if (content && !text_equal(content, json_text(others, "replay_sha256"))) {
        bool name_tells = series->replay_file && series->replay_file != other->replay_file;
        strings_adopt(&found, name_tells ? xstrdup(series->replay_file) : xprintf("SHA-256 %.8s", content));
    } else {
        for (const cJSON *param = cJSON_IsObject(own) ? own->child : NULL; param; param = param->next) {
            char *value = json_to_text(param);
            shorten(value, LONGEST_PARAM);
            if (!cJSON_Compare(param, json_get(others, param->string), true) && !cJSON_IsNull(param))
                strings_adopt(&found, xprintf("%s=%s", param->string, value));
            free(value);
        }
    }
    for (size_t i = 0; i < found.count && parts->count < MOST_PARAMS; i++)
        if (!strings_contain(parts, found.items[i]))
            strings_add(parts, found.items[i]);
    strings_release(&found);
    cJSON_Delete(others);
    cJSON_Delete(own);
}

char *series_case_text(const History *history, const Series *series) {
    Strings parts = {0};
    for (const Series *other = history->series; other < history->series + history->series_count; other++)
        if (is_namesake(series, other) && other->case_params != series->case_params)
            add_differences(&parts, series, other);
    char *joined = strings_join(&parts, ", ");
    char *text = parts.count ? xprintf("%s (%s)", series->case_name, joined) : xstrdup(series->case_name);
    free(joined);
    strings_release(&parts);
    return text;
}

char *series_title(const History *history, const Series *series) {
    char *target = series_target_text(history, series), *case_text = series_case_text(history, series);
    char *title =
        xprintf("%s%s%s: %s", target, *case_text ? " " : "", case_text, metric_plain_name(series->metric));
    free(case_text);
    free(target);
    return title;
}

PageTopic series_topic(const Series *series) {
    return (PageTopic){series->target, series->case_name, series->metric};
}

char *point_name(const History *history, const RunSource *source) {
    const Version *version = history_version(history, source);
    if (version && version->tag)
        return xstrdup(version->tag);
    if (source->version && (version || history->from_file || !git_is_commit_id(source->version)))
        return xprintf("%.*s", git_is_commit_id(source->version) ? 10 : 100, source->version);
    return history->from_file ? xprintf("row %zu", source->place) : xprintf("run %.8s", source->run);
}

char *version_name(const History *history, const char *id) {
    size_t place = string_table_find(&history->ids, id);
    if (place != NOT_IN_TABLE && history->versions[place].tag)
        return xstrdup(history->versions[place].tag);
    return xprintf("%.*s", git_is_commit_id(id) ? 10 : 100, id);
}

char *commit_url(const History *history, const char *id) {
    return history->commit_url && git_is_commit_id(id) ? xprintf("%s%s", history->commit_url, id) : NULL;
}

char *version_url(const History *history, const char *id) {
    return string_table_find(&history->ids, id) == NOT_IN_TABLE ? NULL : commit_url(history, id);
}

/* GitHub, GitLab and Gitea all have this page beside that of a commit. */
char *range_url(const History *history, const char *good, const char *bad) {
    const char *start = history->commit_url;
    if (!start || !text_ends_with(start, "/commit/") || !git_is_commit_id(good) || !git_is_commit_id(bad))
        return NULL;
    return xprintf("%.*scompare/%s...%s", (int)(strlen(start) - strlen("commit/")), start, good, bad);
}
