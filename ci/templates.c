/* Copies the embedded files of ci/github and ci/gitlab into a user's repository. */
#include "ci/templates.h"

#include <string.h>

#include "common/embedded/embedded.h"
#include "common/formats/json.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

#define GITLAB_MAIN ".gitlab-ci.yml"
#define GITLAB_OURS ".gitlab/tokpace.yml"

static const struct {
    const char *forge, *embedded_path, *destination;
} FILES[] = {
    {"github", "ci/github/action.yml", ".github/actions/tokpace/action.yml"},
    {"github", "ci/github/tokpace.yml", ".github/workflows/tokpace.yml"},
    {"github", "ci/github/tokpace-post.yml", ".github/workflows/tokpace-post.yml"},
    {"github", "ci/github/tokpace-nightly.yml", ".github/workflows/tokpace-nightly.yml"},
    {"gitlab", "ci/gitlab/tokpace.yml", GITLAB_OURS},
};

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

bool templates_write(const char *forge, const char *top, const char *source, bool replaces, Buf *report,
                     Error *err) {
    bool gitlab = text_same_name(forge, "gitlab"), ok = true;
    if (source && strchr(source, '$'))
        return FAIL(err, "--source cannot hold a '$', which the forge would expand");
    for (size_t i = 0; i < COUNT_OF(FILES); i++)
        if (text_same_name(forge, FILES[i].forge) && !replaces && exists(top, FILES[i].destination))
            return FAIL(err, "%s exists already; --force replaces it", FILES[i].destination);
    for (size_t i = 0; ok && i < COUNT_OF(FILES); i++)
        if (text_same_name(forge, FILES[i].forge))
            ok = write_file(top, FILES[i].destination, embedded_text(FILES[i].embedded_path), source, report,
                            err);
    if (ok && gitlab && exists(top, GITLAB_MAIN))
        buf_puts(
            report,
            "Add '- local: " GITLAB_OURS "' under 'include:' in " GITLAB_MAIN
            ", which needs a 'test' stage, and rules that run your other jobs for merge requests too.\n");
    else if (ok && gitlab)
        ok = write_file(top, GITLAB_MAIN, "include:\n  - local: " GITLAB_OURS "\n", NULL, report, err);
    if (!source)
        buf_printf(report, "Unless the runner has tokpace, set its git URL as %s, or give --source.\n",
                   gitlab ? "TOKPACE_SOURCE in " GITLAB_OURS : "the default of 'source' in the action");
    return ok;
}
