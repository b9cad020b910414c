/* The tags of a container image, run by the user's own docker or podman. A preset's `package` is the image
 * with its registry, and its `build` is a tag with "{version}". */
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "harness/versions/release_list.h"
#include "harness/versions/script.h"

enum { MOST_PAGES = 200 };

static const char *find_tool(void) {
    Error ignored;
    if (release_check_tool("docker", "", &ignored))
        return "docker";
    return release_check_tool("podman", "", &ignored) ? "podman" : NULL;
}

static bool check_tools(Error *err) {
    return find_tool() || FAIL(err, "neither docker nor podman is installed");
}

static char *first_group(Regex *regex, const char *text) {
    RegexMatch match;
    return text && regex_search(regex, text, &match) ? regex_group_copy(&match, 1) : NULL;
}

/* A registry gives anyone a token for a public image, at the address that its refusal names. */
static char *ask_for_token(const char *challenge, const char *image, Error *err) {
    static Regex realm_part = {.pattern = "realm=\"(https?://[^\"]+)\""},
                 service_part = {.pattern = "service=\"([\\w.:-]+)\""};
    char *realm = first_group(&realm_part, challenge), *service = first_group(&service_part, challenge);
    char *url =
        xprintf("%s?service=%s&scope=repository:%s:pull", realm ? realm : "", service ? service : "", image);
    HttpReply reply = {0};
    cJSON *answer = realm ? release_get_json((HttpRequest){.url = url}, &reply, err) : NULL;
    char *token = xstrdup(json_text(answer, json_get(answer, "token") ? "token" : "access_token"));
    cJSON_Delete(answer);
    http_reply_release(&reply);
    free(url);
    free(service);
    free(realm);
    return token;
}

static void add_tags(ReleaseList *releases, const cJSON *tags) {
    const cJSON *tag = NULL;
    cJSON_ArrayForEach(tag, tags) {
        char *name = cJSON_IsString(tag) ? release_version_in(releases->build, tag->valuestring) : NULL;
        Release *release = release_list_add(releases, name);
        if (release)
            release->file = xprintf("%s:%s", releases->keys->package, tag->valuestring);
        free(name);
    }
}

static char *registry_url(const char *package) {
    if (text_env("TOKPACE_REGISTRY_URL"))
        return xstrdup(text_env("TOKPACE_REGISTRY_URL"));
    if (text_after(package, "docker.io/"))
        return xstrdup("https://registry-1.docker.io");
    return xprintf("https://%.*s", (int)strcspn(package, "/"), package);
}

static bool list(ReleaseList *releases, Error *err) {
    static Regex next_page = {.pattern = "<(?:https?://[^/>]+)?(/[^>]*)>; *rel=\"?next"};
    const char *image = strchr(releases->keys->package, '/') + 1;
    char *registry = registry_url(releases->keys->package), *token = NULL;
    char *path = xprintf("/v2/%s/tags/list?n=1000", image);
    bool ok = true;
    for (int pages = 0; ok && path; pages++) {
        char *url = xprintf("%s%s", registry, path);
        HttpReply reply;
        cJSON *page = release_get_json((HttpRequest){.url = url, .bearer_token = token}, &reply, err);
        if (reply.status == 401 && !token) {
            token = ask_for_token(http_header(&reply, "WWW-Authenticate"), image, err);
            ok = token != NULL;
        } else {
            ok = page && (pages < MOST_PAGES || FAIL(err, "it has more than %d pages of tags", MOST_PAGES));
            add_tags(releases, json_get(page, "tags"));
            free(path);
            path = first_group(&next_page, http_header(&reply, "Link"));
        }
        cJSON_Delete(page);
        http_reply_release(&reply);
        free(url);
    }
    free(path);
    free(token);
    free(registry);
    return ok;
}

static const char *gpu_options(const char *backend, const char *tool) {
    if (text_same_name(backend, "cuda"))
        return text_equal(tool, "docker") ? "--gpus all" : "--device nvidia.com/gpu=all";
    if (text_same_name(backend, "rocm"))
        return "--device /dev/kfd --device /dev/dri --group-add video --group-add render";
    return text_same_name(backend, "vulkan") ? "--device /dev/dri" : "";
}

/* The preset's programs become a script that runs the image. A tag that the registry has just listed should
 * pull, so a failure is the machine's and not the version's. */
static bool install(const ReleaseList *releases, const Release *release, Build *build, Error *err) {
    const char *tool = find_tool(), *programs = releases->preset->releases.programs;
    progress_notice(build->builder->config.progress, "Downloading the image %s with %s", release->file, tool);
    Buf runner = {0}, script = {0};
    buf_puts(&runner, "#!/bin/sh\n");
    script_set(&runner, "tool", tool);
    script_set(&runner, "image", release->file);
    script_set(&runner, "entrypoint", releases->keys->entrypoint);
    script_set(&runner, "variables", releases->keys->variables);
    script_set(&runner, "gpu_options", gpu_options(releases->backend, tool));
    script_add_file(&runner, "run_container");
    script_set(&script, "tool", tool);
    script_set(&script, "image", release->file);
    script_set(&script, "programs", programs ? programs : "python3");
    script_set(&script, "runner", runner.data);
    script_add_file(&script, "pull_image");
    buf_release(&runner);
    return script_run(&script, build->target, build->folder, NULL, err);
}

const ReleaseSource CONTAINER_RELEASES = {"container", "its container registry", check_tools, list, install};
