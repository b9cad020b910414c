/* The assets of GitHub releases. A preset's `package` is the program to look for in them, and its `build`
 * has a shell pattern for each asset that is needed. */
#include <fnmatch.h>
#include <string.h>

#include "common/modelfile/download.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"
#include "harness/versions/release_list.h"
#include "harness/versions/script.h"

#define TIMEOUT_S 30

/* On another forge, GITHUB_TOKEN is that forge's. */
static const char *find_token(void) {
    const char *server = text_env("GITHUB_SERVER_URL"), *token = text_env("GH_TOKEN");
    if (server && !text_equal(server, "https://github.com"))
        return NULL;
    return token ? token : text_env("GITHUB_TOKEN");
}

/* The tags are listed, since the API gives 100 releases a call and 60 calls an hour. */
static bool list(ReleaseList *releases, Error *err) {
    releases->token = xstrdup(find_token());
    char *url = release_repository_url(releases->preset);
    Buf command = {0}, output = {0};
    buf_puts(&command, "git -c http.lowSpeedLimit=1 -c http.lowSpeedTime=20 ls-remote --tags --refs");
    shell_add_word(&command, url);
    bool ok = release_run_tool(command.data, &output, err);
    Strings words = {0};
    strings_split(&words, ok ? buf_text(&output) : "", "\t\n");
    for (size_t i = 0; i < words.count; i++) {
        const char *tag = text_after(words.items[i], "refs/tags/");
        char *name = tag ? release_version_in(releases->preset->releases.tag, tag) : NULL;
        release_list_add(releases, name);
        free(name);
    }
    strings_release(&words);
    buf_release(&output);
    buf_release(&command);
    free(url);
    return ok;
}

static cJSON *read_release(const ReleaseList *releases, const char *tag, Build *build, Error *err) {
    const char *api = text_env("TOKPACE_GITHUB_API_URL");
    char *url = xprintf("%s/repos/%s/releases/tags/%s", api ? api : "https://api.github.com",
                        releases->preset->releases.repository, tag);
    HttpReply reply;
    cJSON *release = release_get_json(
        (HttpRequest){.url = url, .bearer_token = releases->token, .accept = "application/vnd.github+json"},
        &reply, err);
    build->builder->broken = reply.status == 404;
    if (reply.status == 404)
        error_set(err, "the tag %s has no release", tag);
    else if (reply.status == 401)
        error_append(err, "; check the token in GH_TOKEN or GITHUB_TOKEN");
    else if (!release && text_equal(http_header(&reply, "X-RateLimit-Remaining"), "0"))
        error_set(err, "GitHub's limit on calls is used up; try again in an hour%s",
                  releases->token ? "" : ", or set GH_TOKEN to a token, which needs no permissions");
    http_reply_release(&reply);
    free(url);
    return release;
}

static const cJSON *find_asset(const cJSON *assets, const char *pattern, bool archive) {
    static Regex archive_name = {.pattern = "^\\w[\\w.+-]*\\.(zip|tgz|tar\\.gz|tar\\.zst)\\z"};
    const cJSON *asset = NULL;
    cJSON_ArrayForEach(asset, assets) {
        const char *name = json_text(asset, "name"), *url = json_text(asset, "browser_download_url");
        if (name && url && http_is_url(url) && fnmatch(pattern, name, 0) == 0 &&
            (!archive || regex_search(&archive_name, name, NULL)))
            return asset;
    }
    return NULL;
}

/* Looks for the asset's line in the output of sha256sum. */
static char *find_sum(const char *sums, const char *name) {
    static Regex line = {.pattern = "(?m)^([0-9a-f]{64}) [ *](?:.*/)?(\\S+)\\r?$"};
    RegexMatch match;
    for (size_t from = 0; regex_find(&line, sums, strlen(sums), from, &match); from = match.end)
        if (match.groups[2].length == strlen(name) && text_after(match.groups[2].start, name))
            return regex_group_copy(&match, 1);
    return NULL;
}

/* Sets `*sha256`, for the caller to free, or to NULL if the release publishes none for this asset. Assets
 * from before June 2025 have no digest. */
static bool find_checksum(const cJSON *assets, const cJSON *asset, char **sha256, Error *err) {
    const char *digest = json_text(asset, "digest");
    *sha256 = xstrdup(digest ? text_after(digest, "sha256:") : NULL);
    const cJSON *sums = find_asset(assets, "sha256sum.txt", false);
    if (*sha256 || !sums)
        return true;
    HttpRequest request = {.url = json_text(sums, "browser_download_url"), .timeout_s = TIMEOUT_S};
    HttpReply reply;
    bool ok = download_send(&request, &reply, NULL, err) &&
              (reply.status == 200 || FAIL(err, "%s answered %ld", request.url, reply.status));
    if (ok)
        *sha256 = find_sum(buf_text(&reply.body), json_text(asset, "name"));
    http_reply_release(&reply);
    return ok;
}

static bool download_asset(const cJSON *assets, const cJSON *asset, Build *build, Error *err) {
    const char *name = json_text(asset, "name");
    size_t bytes = 0;
    char *sha256 = NULL, *path = xprintf("%s/archives/%s", build->folder, name);
    bool ok = json_size(asset, "size", &bytes, err) && find_checksum(assets, asset, &sha256, err);
    Download download = {.request = {.url = json_text(asset, "browser_download_url"), .timeout_s = TIMEOUT_S},
                         .path = path,
                         .title = name,
                         .size = bytes,
                         .hash = sha256,
                         .progress = build->builder->config.progress};
    if (ok)
        progress_notice(download.progress, "Downloading %s (%.0f MB)%s", download.request.url,
                        (double)bytes / 1e6,
                        sha256 ? "" : ". It has no published checksum, so only its size is checked");
    ok = (ok && download_file(&download, err)) || FAIL_IN(err, "%s", name);
    free(path);
    free(sha256);
    return ok;
}

static bool install(const ReleaseList *releases, const Release *release, Build *build, Error *err) {
    char *tag = release_list_tag(releases, release->name);
    cJSON *answer = read_release(releases, tag, build, err);
    const cJSON *assets = json_get(answer, "assets");
    Strings patterns = {0};
    strings_split(&patterns, releases->build ? releases->build : "*", " ");
    bool ok = answer != NULL;
    for (size_t i = 0; ok && i < patterns.count; i++) {
        ok = find_asset(assets, patterns.items[i], true) ||
             FAIL(err, "%s has no asset like %s, which %s needs", tag, patterns.items[i], releases->platform);
        build->builder->broken = !ok;
    }
    for (size_t i = 0; ok && i < patterns.count; i++)
        ok = download_asset(assets, find_asset(assets, patterns.items[i], true), build, err);
    if (ok) {
        Buf script = script_with_gnu_tools();
        script_set(&script, "program", releases->keys->package);
        script_add_file(&script, "unpack_archives");
        ok = script_run(&script, build->target, build->folder, NULL, err);
    }
    strings_release(&patterns);
    cJSON_Delete(answer);
    free(tag);
    return ok;
}

const ReleaseSource GITHUB_RELEASES = {"github", "GitHub", NULL, list, install};
