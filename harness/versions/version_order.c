#include "harness/versions/version_order.h"

#include <string.h>

#include "common/git/git.h"
#include "common/net/http.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "harness/versions/release_list.h"
#include "harness/versions/version_range.h"

static void add_version(History *history, const char *id, Version version) {
    size_t count = history->ids.texts.count;
    if (string_table_add(&history->ids, id) == count)
        *PUSH(history->versions, count) = version;
}

/* `line` comes from `git log`, and has the id, the parents, the time, the tags and the subject,
 * between tabs. */
static void add_commit(History *history, char *line) {
    char *id = strsep(&line, "\t"), *parents = strsep(&line, "\t"), *time = strsep(&line, "\t"),
         *tags = strsep(&line, "\t");
    if (!parents || !time || !tags)
        return;
    const char *tag = text_after(strsep(&tags, ","), "tag: ");
    StringTable *texts = &history->texts;
    add_version(history, id,
                (Version){string_table_keep(texts, line), string_table_keep(texts, tag),
                          string_table_keep(texts, timestamp_of(strtoll(time, NULL, 10), 0).text)});
}

/* Commits are numbered as `git log` lists them, from the newest. */
typedef struct {
    char *line;
    size_t number;
    size_t parent; /* the first one */
    /* The commit of the main line that this one stems from, or its own number if it is on that line. */
    size_t fork;
} Commit;

/* Oldest first. A commit of a side branch goes right after the fork, since its speed started from there. */
static int by_fork_and_age(const void *first, const void *second) {
    const Commit *a = first, *b = second;
    if (a->fork != b->fork)
        return a->fork < b->fork ? 1 : -1;
    return (a->number < b->number) - (a->number > b->number);
}

/* The number of the commit whose id starts `text`. */
static size_t number_of(StringTable *ids, const char *text, bool adds) {
    char *id = xstrndup(text, strcspn(text, " \t"));
    size_t number = adds ? string_table_add(ids, id) : string_table_find(ids, id);
    free(id);
    return number;
}

static void add_commits(History *history, const char *folder, const char *branch) {
    Buf log = {0};
    git_ask(folder,
            GIT_WORDS("log", "--no-show-signature", "--date-order", "--decorate=short",
                      "--decorate-refs=refs/tags/", "--format=%H%x09%P%x09%ct%x09%D%x09%s", branch, "--"),
            &log);
    StringTable ids = {0};
    Commit *commits = NULL;
    size_t count = 0;
    for (char *rest = log.data; rest;) {
        char *line = strsep(&rest, "\n");
        if (!strchr(line, '\t'))
            break;
        *PUSH(commits, count) = (Commit){line, number_of(&ids, line, true), .fork = NOT_IN_TABLE};
    }
    for (size_t i = 0; i < count; i++)
        commits[i].parent = number_of(&ids, strchr(commits[i].line, '\t') + 1, false);
    /* The main line is the chain of first parents. Any other commit has the fork of its own first parent. */
    for (size_t i = 0; i < count; i = commits[i].parent)
        commits[i].fork = i;
    for (size_t i = count; i--;)
        if (commits[i].fork == NOT_IN_TABLE && commits[i].parent < count)
            commits[i].fork = commits[commits[i].parent].fork;
    if (commits)
        qsort(commits, count, sizeof *commits, by_fork_and_age);
    for (Commit *commit = commits; commit < commits + count; commit++)
        if (commit->fork == commit->number ||
            (commit->fork != NOT_IN_TABLE && strstr(commit->line, "\ttag: ")))
            add_commit(history, commit->line);
    free(commits);
    string_table_release(&ids);
    buf_release(&log);
}

/* The web address to which a commit's id is appended, or NULL. `remote` is https://[USER@]HOST/PATH,
 * ssh://[USER@]HOST[:PORT]/PATH or USER@HOST:PATH. The address has GitHub's form, at which GitLab answers
 * too. */
static char *commit_url(const char *remote) {
    const char *scheme = strstr(remote, "://"), *host = scheme ? scheme + 3 : remote,
               *user = memrchr(host, '@', strcspn(host, "/"));
    host = user ? user + 1 : host;
    bool web = http_is_url(remote);
    size_t length = strcspn(host, web ? "/" : ":/");
    const char *path = strchr(host, scheme ? '/' : ':');
    if (!length || !path || !(scheme || user) || (!web && scheme && !text_after(remote, "ssh://")))
        return NULL;
    path += strspn(path, ":/");
    size_t end = strlen(path);
    if (text_ends_with(path, "/"))
        end--;
    if (end > 4 && strncmp(path + end - 4, ".git", 4) == 0)
        end -= 4;
    return xprintf("%s://%.*s/%.*s/commit/", text_after(remote, "http:") ? "http" : "https", (int)length,
                   host, (int)end, path);
}

static void add_releases(History *history, const Project *project, const TargetDefinition *target) {
    const VersionSource *source = version_source_of(target);
    VersionRange range = {0};
    Error ignored;
    if (!source->is_repository && source->list(project, target, NULL, NULL, &range, &ignored))
        for (size_t i = 0; i < range.ids.count; i++)
            add_version(history, range.ids.items[i], (Version){0});
    version_range_release(&range);
}

void version_order_read(History *history, const Project *project, const char *branch) {
    add_commits(history, project->folder, branch);
    for (size_t i = 0; i < project->target_count; i++)
        add_releases(history, project, &project->targets[i]);
    if (history->commit_url)
        return;
    char *remote = git_line(project->folder, GIT_WORDS("config", "remote.origin.url"));
    char *url = remote ? commit_url(remote) : NULL;
    history->commit_url = string_table_keep(&history->texts, url);
    free(url);
    free(remote);
}

/* The releases that were not measured are added too, where they are known, so that a step between two points
 * is not blamed on the later one alone. Commits have no order here, and so stay in order of time. */
void version_order_add_presets(History *history) {
    static Regex label = {.pattern = "^([^,]+),(?:.*,)?source=(github|conda|pypi|container)(?:,|\\z)"};
    Strings names = {0}, targets = {0};
    for (const RunSource *source = history->sources; source < history->sources + history->source_count;
         source++) {
        RegexMatch match;
        if (!source->version || !regex_search(&label, source->target, &match))
            continue;
        char *name = regex_group_copy(&match, 1), *from = regex_group_copy(&match, 2);
        const Preset *preset = preset_with_releases(name);
        if (preset)
            strings_add(&names, source->version);
        if (preset && !strings_contain(&targets, source->target)) {
            strings_add(&targets, source->target);
            size_t measured = names.count;
            release_names_remembered(preset, from, &names);
            history->lacks_releases |= names.count == measured;
        }
        free(from);
        free(name);
    }
    release_names_sort(&names);
    for (size_t i = 0; i < names.count; i++)
        add_version(history, names.items[i], (Version){0});
    strings_release(&targets);
    strings_release(&names);
}
