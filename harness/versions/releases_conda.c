/* conda-forge's packages, through the user's own micromamba. A preset's `build` is a pattern for the build
 * string, such as cpu*. */
#include <fnmatch.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/release_list.h"
#include "harness/versions/script.h"

/* micromamba's shell hook sets this variable, and need not put the program on the PATH. */
static const char *micromamba(void) {
    const char *path = text_env("MAMBA_EXE");
    return path ? path : "micromamba";
}

static bool check_tools(Error *err) {
    return release_check_tool(micromamba(), "see https://mamba.readthedocs.io", err);
}

static const char *build_pattern(const ReleaseList *list) {
    return list->build ? list->build : "*";
}

/* A version's newest build comes first, and is the one that the solver prefers. */
static bool list(ReleaseList *releases, Error *err) {
    Buf command = {0}, output = {0};
    shell_quote(&command, micromamba());
    buf_puts(&command, " search --json --override-channels -c conda-forge");
    shell_add_word(&command, releases->keys->package);
    bool ok = release_run_tool(command.data, &output, err);
    cJSON *answer = ok ? json_parse(buf_text(&output), output.length) : NULL;
    const cJSON *package = NULL, *packages = json_get(json_get(answer, "result"), "pkgs");
    ok = ok && (cJSON_IsArray(packages) || FAIL(err, "micromamba's search gave no list of packages"));
    cJSON_ArrayForEach(package, packages) {
        const char *build = json_text(package, "build");
        if (!build || fnmatch(build_pattern(releases), build, 0) != 0)
            continue;
        Release *release = release_list_add(releases, json_text(package, "version"));
        if (!release)
            continue;
        size_t time = 0;
        release->file = xstrdup(json_text(package, "fn"));
        json_to_size(json_get(package, "size"), &release->bytes);
        /* Some packages give milliseconds. */
        if (json_to_size(json_get(package, "timestamp"), &time) && time)
            release->date =
                xstrndup(timestamp_of((int64_t)(time > 100000000000 ? time / 1000 : time), 0).text, 10);
    }
    cJSON_Delete(answer);
    buf_release(&output);
    buf_release(&command);
    return ok;
}

static bool install(const ReleaseList *releases, const Release *release, Build *build, Error *err) {
    progress_notice(build->builder->config.progress,
                    "Downloading %s (%.0f MB) from conda-forge, with the packages that it needs",
                    release->file ? release->file : release->name, (double)release->bytes / 1e6);
    /* With one '=', 0.12.1 would also match 0.12.1.2. */
    char *package =
        xprintf("%s==%s[build=%s]", releases->keys->package, release->name, build_pattern(releases));
    Buf script = {0};
    script_set(&script, "micromamba", micromamba());
    script_set(&script, "package", package);
    script_set(&script, "extras", releases->keys->with);
    script_add_file(&script, "install_conda");
    free(package);
    return release_run_installer(build, &script, "micromamba's packages", err);
}

const ReleaseSource CONDA_RELEASES = {"conda", "conda-forge", check_tools, list, install};
