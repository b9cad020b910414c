/* A wheel for each commit of the main branch, as vLLM publishes them. A preset's `package` is the index's
 * address, and its `build` the variant, or empty for the default one. */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/release_list.h"
#include "harness/versions/releases_pypi.h"
#include "harness/versions/script.h"

static bool update_clone(ReleaseList *releases, const char *clone, Error *err) {
    char *url = release_repository_url(releases->preset);
    Buf script = {0}, output = {0};
    script_set(&script, "url", url);
    script_set(&script, "clone", clone);
    script_add_file(&script, "clone_commits");
    bool ok = release_run_tool(script.data, &output, err);
    if (!ok && git_lines(clone, GIT_WORDS("--git-dir=.", "rev-parse", "HEAD"), NULL)) {
        strings_adopt(&releases->notes,
                      xprintf("Note: using the commits that %s had last time: %s", url, err->message));
        ok = true;
    }
    buf_release(&output);
    buf_release(&script);
    free(url);
    return ok;
}

static bool list(ReleaseList *releases, Error *err) {
    char *clone = build_cache_checkout(releases->preset->releases.repository);
    if (!update_clone(releases, clone, err)) {
        free(clone);
        return false;
    }
    releases->repository = clone;
    char *first =
        git_line(clone, GIT_WORDS("merge-base", releases->keys->first ? releases->keys->first : "", "HEAD"));
    Strings lines = {0};
    git_lines(clone,
              GIT_WORDS("log", "--no-show-signature", "--reverse", "--first-parent", "--format=%H %cs",
                        "HEAD", "--"),
              &lines);
    size_t from = 0;
    for (size_t i = 0; first && i < lines.count; i++)
        if (text_after(lines.items[i], first))
            from = i;
    for (size_t i = from; i < lines.count; i++) {
        char *date = lines.items[i];
        const char *commit = strsep(&date, " ");
        release_list_add(releases, commit)->date = xstrdup(date);
    }
    strings_release(&lines);
    free(first);
    return true;
}

/* The wheel's address, to be freed, or NULL. `wheels` is the metadata in `folder`. */
static char *choose_wheel(const ReleaseList *releases, const cJSON *wheels, const char *folder) {
    const char *architecture = strstr(releases->platform, "-arm64-") ? "aarch64" : "x86_64";
    const cJSON *wheel = NULL;
    cJSON_ArrayForEach(wheel, wheels) {
        const char *tag = json_text(wheel, "platform_tag"), *path = json_text(wheel, "path");
        if (!tag || !path || !text_ends_with(tag, architecture) ||
            !text_equal(json_text(wheel, "package_name"), releases->preset->name))
            continue;
        /* The path is relative, and already percent-encoded. */
        char *base = xstrdup(folder);
        for (; text_after(path, "../") && strrchr(base, '/'); path += strlen("../"))
            *strrchr(base, '/') = '\0';
        char *url = xprintf("%s/%s", base, path);
        free(base);
        return url;
    }
    return NULL;
}

static bool install(const ReleaseList *releases, const Release *release, Build *build, Error *err) {
    const char *index = text_env("TOKPACE_WHEELS_URL"), *variant = releases->build ? releases->build : "";
    char *folder = xprintf("%s/%s/%s%s%s", index ? index : releases->keys->package, release->name, variant,
                           *variant ? "/" : "", releases->preset->name);
    char *metadata = xprintf("%s/metadata.json", folder);
    HttpReply reply;
    cJSON *wheels = release_get_json((HttpRequest){.url = metadata}, &reply, err);
    char *wheel = choose_wheel(releases, wheels, folder);
    /* A bucket that may not be listed answers 403 for a file that it lacks. */
    build->builder->broken = !wheel && (wheels || reply.status == 404 || reply.status == 403);
    if (build->builder->broken)
        error_set(err, "%s names no wheel for %s", metadata, releases->platform);
    if (wheel)
        progress_notice(build->builder->config.progress, "Downloading %s, with the packages that it needs",
                        wheel);
    /* The wheel for CPUs needs the build of PyTorch that only PyTorch's own index has. */
    bool ok =
        wheel && pip_install(build, wheel, text_equal(variant, "cpu") ? releases->keys->with : NULL, err);
    free(wheel);
    cJSON_Delete(wheels);
    http_reply_release(&reply);
    free(metadata);
    free(folder);
    return ok;
}

const ReleaseSource WHEEL_RELEASES = {"wheels", "the index of wheels", pip_check_tools, list, install};
