#include "harness/versions/version_order.h"

#include <string.h>

#include "common/git/git.h"
#include "common/net/http.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

static void add_version(History *history, const char *id, Version version) {
    size_t count = history->ids.texts.count;
    if (string_table_add(&history->ids, id) == count)
        *PUSH(history->versions, count) = version;
}

/* A line has the id, the parents, the time, the tags and the subject. */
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

typedef struct {
    char *line;
    size_t number, parent, fork; /* the last is the first parent of the branch that it stems from */
} Commit;

/* Numbers grow with age. A tag goes after the commit where its branch forked, whose speed it started from. */
static int by_fork_and_age(const void *first, const void *second) {
    const Commit *a = first, *b = second;
    return a->fork != b->fork ? (a->fork < b->fork ? 1 : -1)
                              : (a->number < b->number) - (a->number > b->number);
}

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
    for (char *rest = log.data, *line; rest && strchr(line = strsep(&rest, "\n"), '\t');)
        *PUSH(commits, count) = (Commit){line, number_of(&ids, line, true), .fork = NOT_IN_TABLE};
    for (size_t i = 0; i < count; i++)
        commits[i].parent = number_of(&ids, strchr(commits[i].line, '\t') + 1, false);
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

/* From https://[USER@]HOST/PATH, ssh://[USER@]HOST[:PORT]/PATH or USER@HOST:PATH. GitLab answers at GitHub's
 * path too. */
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
    end -= text_ends_with(path, "/");
    end -= end > 4 && strncmp(path + end - 4, ".git", 4) == 0 ? 4 : 0;
    return xprintf("%s://%.*s/%.*s/commit/", text_after(remote, "http:") ? "http" : "https", (int)length,
                   host, (int)end, path);
}

void version_order_read(History *history, const Project *project, const char *branch) {
    add_commits(history, project->folder, branch);
    for (const TargetDefinition *target = project->targets; target < project->targets + project->target_count;
         target++)
        for (size_t i = 0; i < target->versions.count; i++)
            add_version(history, target->versions.items[i], (Version){0});
    char *remote =
             history->commit_url ? NULL : git_line(project->folder, GIT_WORDS("config", "remote.origin.url")),
         *url = remote ? commit_url(remote) : NULL;
    history->commit_url = url ? string_table_keep(&history->texts, url) : history->commit_url;
    free(url);
    free(remote);
}
