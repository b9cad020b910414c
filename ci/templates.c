/* Copies the embedded files of each forge's folder into a user's repository. */
#include "ci/templates.h"

#include <string.h>

#include "common/embedded/embedded.h"
#include "common/formats/json.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

#define GITLAB_MAIN ".gitlab-ci.yml"
#define GITLAB_OURS ".gitlab/tokpace.yml"

#define GITHUB_ACTION ".github/actions/tokpace/action.yml"

enum { LARGEST_WORKFLOW = 1 << 20 };

typedef struct {
    const char *embedded_path, *destination;
} Template;

/* Each list ends with a zeroed row. */
static const Template GITHUB_FILES[] = {
    {"ci/github/action.yml", GITHUB_ACTION},
    {"ci/github/tokpace.yml", ".github/workflows/tokpace.yml"},
    {"ci/github/tokpace-post.yml", ".github/workflows/tokpace-post.yml"},
    {"ci/github/tokpace-nightly.yml", ".github/workflows/tokpace-nightly.yml"},
    {0},
};
static const Template GITLAB_FILES[] = {{"ci/gitlab/tokpace.yml", GITLAB_OURS}, {0}};

/* Appends `text` with `source` in place of the first empty value after "source:", if it has one. A JSON
 * string is valid YAML, so JSON's quoting serves. */
static void fill_in_source(const char *text, const char *source, Buf *out) {
    const char *key = source ? strcasestr(text, "source:") : NULL;
    const char *empty = key ? strstr(key, "\"\"\n") : NULL;
    if (!empty) {
        buf_puts(out, text);
        return;
    }
    buf_add(out, text, (size_t)(empty - text));
    json_quote(out, source, strlen(source));
    buf_puts(out, empty + strlen("\"\""));
}

static bool write_file(const char *top, const char *name, const char *text, const char *source, Buf *report,
                       Error *err) {
    Buf filled = {0};
    fill_in_source(text, source, &filled);
    char *path = path_join(top, name);
    bool ok = file_write(path, filled.data, err);
    buf_printf(report, "Wrote %s.\n", name);
    free(path);
    buf_release(&filled);
    return ok;
}

static bool exists(const char *top, const char *name) {
    char *path = path_join(top, name);
    bool found = file_exists(path);
    free(path);
    return found;
}

/* Whether the user's file is just the template, with no source filled in. */
static bool is_bare(const char *top, const Template *template) {
    char *path = path_join(top, template->destination);
    Buf present = {0};
    bool same = file_read(path, LARGEST_WORKFLOW, &present, &(Error){0}) &&
                text_equal(buf_text(&present), embedded_text(template->embedded_path));
    buf_release(&present);
    free(path);
    return same;
}

/* Gitea and Forgejo run only the workflows in the first of these folders that exists. A new folder could
 * thus switch off the user's other workflows, so one that exists is preferred. */
static const char *gitea_workflow_folder(const char *top, bool forgejo) {
    static const char *const FOLDERS[] = {".forgejo/workflows", ".gitea/workflows", ".github/workflows"};
    size_t first = forgejo ? 0 : 1;
    for (size_t i = first; i < COUNT_OF(FOLDERS); i++)
        if (exists(top, FOLDERS[i]))
            return FOLDERS[i];
    return FOLDERS[first];
}

static bool write_files(const Template *files, const char *top, const char *source, bool replaces,
                        Buf *report, Error *err) {
    for (const Template *each = files; each->destination; each++)
        if (!replaces && exists(top, each->destination) && !(source && is_bare(top, each)))
            return FAIL(err, "%s exists already; --force replaces it", each->destination);
    for (const Template *each = files; each->destination; each++)
        if (!write_file(top, each->destination, embedded_text(each->embedded_path), source, report, err))
            return false;
    return true;
}

static bool write_for_gitea(bool forgejo, const char *top, const char *source, bool replaces, Buf *report,
                            Error *err) {
    char *workflow = path_join(gitea_workflow_folder(top, forgejo), "tokpace.yml");
    const Template files[] = {
        {"ci/github/action.yml", GITHUB_ACTION}, {"ci/gitea/tokpace.yml", workflow}, {0}};
    bool ok = write_files(files, top, source, replaces, report, err);
    if (ok)
        buf_puts(report, "The job runs on a runner with the label ubuntu-latest.\n");
    free(workflow);
    return ok;
}

static bool has_gitlab_include(const char *top) {
    char *path = path_join(top, GITLAB_MAIN);
    Buf text = {0};
    bool has = file_read(path, LARGEST_WORKFLOW, &text, &(Error){0}) && strstr(buf_text(&text), GITLAB_OURS);
    buf_release(&text);
    free(path);
    return has;
}

bool templates_write(const char *forge, const char *top, const char *source, bool replaces, Buf *report,
                     Error *err) {
    if (source && strchr(source, '$'))
        return FAIL(err, "--source cannot hold a '$', which the forge would expand");
    if (text_same_name(forge, "github"))
        return write_files(GITHUB_FILES, top, source, replaces, report, err);
    if (!text_same_name(forge, "gitlab"))
        return write_for_gitea(text_same_name(forge, "forgejo"), top, source, replaces, report, err);
    if (!write_files(GITLAB_FILES, top, source, replaces, report, err))
        return false;
    if (!exists(top, GITLAB_MAIN))
        return write_file(top, GITLAB_MAIN, "include:\n  - local: " GITLAB_OURS "\n", NULL, report, err);
    if (!has_gitlab_include(top))
        buf_puts(
            report,
            "Add '- local: " GITLAB_OURS "' under 'include:' in " GITLAB_MAIN
            ", which needs a 'test' stage, and rules that run your other jobs for merge requests too.\n");
    return true;
}
