#include "harness/versions/lineage.h"

#include <string.h>

#include "common/base/alloc.h"
#include "common/base/git.h"
#include "common/base/http.h"
#include "common/base/text.h"

static void add_version(History *history, const char *id, Version version) {
    size_t count = history->ids.texts.count;
    if (numbering_add(&history->ids, id) == count)
        *PUSH(history->versions, count) = version;
}

/* A line has the id, the parents, the time, the tags and the subject. */
static void add_commit(History *history, char *line) {
    char *id = strsep(&line, "\t"), *parents = strsep(&line, "\t"), *time = strsep(&line, "\t"),
         *tags = strsep(&line, "\t");
    if (!parents || !time || !tags)
        return;
    const char *tag = text_after(strsep(&tags, ","), "tag: ");
    Numbering *texts = &history->texts;
    add_version(history, id,
                (Version){numbering_keep(texts, line), numbering_keep(texts, tag),
                          numbering_keep(texts, timestamp_of(strtoll(time, NULL, 10), 0).text)});
}

static void add_commits(History *history, const char *folder, const char *branch) {
    Buf log = {0};
    git_ask(folder,
            GIT_WORDS("log", "--no-show-signature", "--date-order", "--decorate=short",
                      "--decorate-refs=refs/tags/", "--format=%H%x09%P%x09%ct%x09%D%x09%s", branch, "--"),
            &log);
    char **kept = NULL;
    size_t count = 0;
    const char *next = NULL;
    for (char *rest = log.data, *line; rest && *(line = strsep(&rest, "\n"));) {
        size_t length = strcspn(line, "\t");
        bool on_line = !next || strncmp(line, next, length) == 0;
        next = on_line ? line + length + (line[length] != '\0') : next;
        if (on_line || strstr(line, "\ttag: "))
            *PUSH(kept, count) = line;
    }
    while (count)
        add_commit(history, kept[--count]);
    free(kept);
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

void lineage_read(History *history, const Project *project, const char *branch) {
    add_commits(history, project->folder, branch);
    for (const TargetDefinition *target = project->targets; target < project->targets + project->target_count;
         target++)
        for (size_t i = 0; i < target->versions.count; i++)
            add_version(history, target->versions.items[i], (Version){0});
    char *remote =
             history->commit_url ? NULL : git_line(project->folder, GIT_WORDS("config", "remote.origin.url")),
         *url = remote ? commit_url(remote) : NULL;
    history->commit_url = url ? numbering_keep(&history->texts, url) : history->commit_url;
    free(url);
    free(remote);
}
