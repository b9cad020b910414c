/* The hub's HTTP API, and the layout of its cache: blobs/HASH, snapshots/COMMIT/FILE and refs/main. */
#include "common/modelfile/hub.h"

#include <ctype.h>
#include <string.h>
#include <unistd.h>

#include "common/formats/json.h"
#include "common/formats/text_file.h"
#include "common/modelfile/download.h"
#include "common/os/file.h"
#include "common/os/lock.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"

enum { LARGEST_LISTING = 16 << 20, ANNOUNCED_BYTES = 10000000 };

static const char *either_env(const char *first, const char *second) {
    return text_env(first) ? text_env(first) : text_env(second);
}

bool hub_is_offline(void) {
    const char *value = either_env("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE");
    bool offline = false;
    return value && text_to_flag(value, &offline) && offline;
}

static char *in_hub_home(const char *name) {
    char *home = text_env("HF_HOME") ? xstrdup(text_env("HF_HOME")) : path_in_user_cache("huggingface");
    char *path = path_join(home, name);
    free(home);
    return path;
}

/* Returns the contents of a one-line file, or NULL. Frees `path`. */
static char *take_line(char *path) {
    Buf text = {0};
    Error ignored;
    char *line = file_read_text(path, 4096, &text, &ignored) ? text_trim(text.data) : "";
    line = *line && !strchr(line, '\n') ? xstrdup(line) : NULL;
    buf_release(&text);
    free(path);
    return line;
}

static char *find_token(void) {
    const char *token = secrets_own_value("HF_TOKEN"), *path = secrets_own_value("HF_TOKEN_PATH");
    token = token ? token : secrets_own_value("HUGGING_FACE_HUB_TOKEN");
    return token ? xstrndup(token, strcspn(token, "\r\n"))
                 : take_line(path ? xstrdup(path) : in_hub_home("token"));
}

static bool is_hex(const char *text, size_t length) {
    return text && strlen(text) == length && strspn(text, "0123456789abcdef") == length;
}

static bool is_repo_name(const char *name) {
    size_t slashes = 0;
    for (const char *c = name; *c; c++) {
        slashes += *c == '/';
        if (!isalnum((unsigned char)*c) && !strchr("/-_.", *c))
            return false;
    }
    return slashes == 1 && isalnum((unsigned char)name[0]) && !text_ends_with(name, "/") &&
           !strstr(name, "..") && strlen(name) < 200;
}

bool hub_open(HubRepo *repo, const char *name, bool online, const Progress *progress, Error *err) {
    *repo = (HubRepo){.name = name, .online = online, .progress = progress};
    if (!is_repo_name(name))
        return FAIL(err, "'%.200s' is not a repository's name; write hf:OWNER/NAME[:TYPE]", name);
    const char *chosen = either_env("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE"), *slash = strchr(name, '/');
    char *cache = chosen ? xstrdup(chosen) : in_hub_home("hub");
    repo->folder = xprintf("%s/models--%.*s--%s", cache, (int)(slash - name), name, slash + 1);
    free(cache);
    if (online) {
        repo->token = find_token();
        return true;
    }
    char *commit = take_line(path_join(repo->folder, "refs/main"));
    repo->commit = is_hex(commit, 40) ? xstrdup(commit) : NULL;
    free(commit);
    return true;
}

char *hub_path(const HubRepo *repo, const char *file) {
    return xprintf("%s/snapshots/%s%s%s", repo->folder, repo->commit ? repo->commit : "none",
                   *file ? "/" : "", file);
}

bool hub_remember(const HubRepo *repo, Error *err) {
    char *path = path_join(repo->folder, "refs/main");
    bool ok = file_write(path, repo->commit, err);
    free(path);
    return ok;
}

void hub_release(HubRepo *repo) {
    free(repo->folder);
    free(repo->commit);
    free(repo->token);
    *repo = (HubRepo){0};
}

/* Returns the hub's URL for `path`, percent-encoded. Frees `path`. */
static char *take_url(char *path) {
    Buf url = {0};
    buf_puts(&url, text_env("HF_ENDPOINT") ? text_env("HF_ENDPOINT") : "https://huggingface.co");
    if (!text_ends_with(url.data, "/"))
        buf_putc(&url, '/');
    http_add_path(&url, path);
    free(path);
    return buf_take(&url);
}

static char *file_url(const HubRepo *repo, const char *file) {
    return take_url(xprintf("%s/resolve/%s/%s", repo->name, repo->commit ? repo->commit : "main", file));
}

static HttpRequest request_for(const HubRepo *repo, const char *url, const char *timeout_variable) {
    double timeout_s = 0;
    if (!text_env(timeout_variable) || !text_to_real(text_env(timeout_variable), &timeout_s) ||
        timeout_s <= 0)
        timeout_s = 10;
    return (HttpRequest){.url = url, .bearer_token = repo->token, .timeout_s = MIN(timeout_s, 3600)};
}

static HubResult ask_hub(const HubRepo *repo, const HttpRequest *request, HttpReply *reply, Error *err) {
    if (!download_send(request, reply, repo->progress, err)) {
        error_wrap(err, "cannot reach the hub");
        return HUB_FAILED;
    }
    if (reply->status < 400)
        return HUB_FOUND;
    const char *code = http_header(reply, "X-Error-Code");
    bool absent = reply->status == 404 && (!code || text_equal(code, "EntryNotFound"));
    error_set(err, "the hub answered %ld", reply->status);
    if (text_equal(code, "GatedRepo"))
        error_append(err, ": the repository is gated; accept its terms on the hub, and set HF_TOKEN");
    else if (reply->status == 401 || text_equal(code, "RepoNotFound"))
        error_append(err, ": the repository was not found, or it is private and needs HF_TOKEN");
    else if (reply->status == 404)
        error_append(err, " (not found)");
    download_note_rate_limit(reply, err);
    if (reply->status == 429 && !repo->token)
        error_append(err, ", or set HF_TOKEN, which has a limit of its own");
    return absent ? HUB_ABSENT : HUB_FAILED;
}

static bool adopt_commit(HubRepo *repo, const char *commit, Error *err) {
    if (!repo->commit && is_hex(commit, 40))
        repo->commit = xstrdup(commit);
    return repo->commit || FAIL(err, "the hub's answer names no commit");
}

/* Reads the file's size and hash from the headers of a reply. The caller frees `*hash`. */
static bool read_size_and_hash(const HttpReply *reply, uint64_t *size, char **hash, Error *err) {
    const char *tag = http_header(reply, "X-Linked-Etag"), *length = http_header(reply, "X-Linked-Size");
    tag = tag ? tag : http_header(reply, "ETag");
    /* The Content-Length of a redirect is the size of the redirect, and not of the file. */
    if (!length && reply->status / 100 != 3)
        length = http_header(reply, "Content-Length");
    tag = tag ? tag + strspn(tag, "W/\"") : "";
    *hash = xstrndup(tag, strcspn(tag, "\""));
    int64_t bytes = 0;
    if (!(is_hex(*hash, 64) || is_hex(*hash, 40)) || !length || !text_to_integer(length, &bytes) || bytes < 0)
        return FAIL(err, "the hub's answer gives no size and hash to check the file against");
    *size = (uint64_t)bytes;
    return true;
}

static bool link_into_snapshot(const HubRepo *repo, const char *file, const char *hash, Error *err) {
    Buf target = {0};
    for (const char *slash = strchr(file, '/'); slash; slash = strchr(slash + 1, '/'))
        buf_puts(&target, "../");
    buf_printf(&target, "../../blobs/%s", hash);
    char *path = hub_path(repo, file);
    bool ok = file_exists(path);
    if (!ok) {
        /* A link may remain whose blob was deleted. */
        unlink(path);
        ok = file_make_parent(path, err) &&
             (symlink(target.data, path) == 0 || FAIL_ERRNO(err, "cannot write %s", path));
    }
    free(path);
    buf_release(&target);
    return ok;
}

static bool store_blob(const HubRepo *repo, const char *file, uint64_t size, const char *hash, Error *err) {
    char *url = file_url(repo, file), *blob = xprintf("%s/blobs/%s", repo->folder, hash);
    char *cache = path_parent(repo->folder);
    char *lock_path = xprintf("%s/.locks/%s/%s.lock", cache, path_name(repo->folder), hash);
    int lock = lock_take(lock_path, repo->progress, "Waiting for another download of the same file", err);
    bool ok = lock >= 0;
    if (ok && !file_exists(blob)) {
        if (size >= ANNOUNCED_BYTES)
            progress_notice(repo->progress, "Downloading %s from %s (%.0f MB)", file, repo->name,
                            (double)size / 1e6);
        ok = download_file(&(Download){request_for(repo, url, "HF_HUB_DOWNLOAD_TIMEOUT"), blob, file, size,
                                       hash, repo->progress},
                           err);
    }
    ok = ok && link_into_snapshot(repo, file, hash, err);
    lock_release(lock);
    free(lock_path);
    free(cache);
    free(blob);
    free(url);
    return ok;
}

HubResult hub_fetch(HubRepo *repo, const char *file, Error *err) {
    char *path = hub_path(repo, file);
    bool cached = file_exists(path);
    free(path);
    if (cached || !repo->online) {
        error_set(err, "%s is not in the cache", file);
        return cached ? HUB_FOUND : HUB_ABSENT;
    }
    char *url = file_url(repo, file), *hash = NULL;
    HttpRequest request = request_for(repo, url, "HF_HUB_ETAG_TIMEOUT");
    request.head = true;
    HttpReply reply;
    uint64_t size = 0;
    HubResult answer = ask_hub(repo, &request, &reply, err);
    if (answer == HUB_FOUND &&
        !(adopt_commit(repo, http_header(&reply, "X-Repo-Commit"), err) &&
          read_size_and_hash(&reply, &size, &hash, err) && store_blob(repo, file, size, hash, err)))
        answer = HUB_FAILED;
    if (answer != HUB_FOUND)
        error_wrap(err, "%s", file);
    http_reply_release(&reply);
    free(hash);
    free(url);
    return answer;
}

/* Lists the snapshot and its direct subfolders, where repositories keep large split models. */
static void list_cached(const HubRepo *repo, Strings *files) {
    char *snapshot = hub_path(repo, "");
    file_list(snapshot, files);
    for (size_t top = files->count, i = 0; i < top; i++) {
        Strings inner = {0};
        char *folder = path_join(snapshot, files->items[i]);
        file_list(folder, &inner);
        for (size_t j = 0; j < inner.count; j++)
            strings_adopt(files, path_join(files->items[i], inner.items[j]));
        strings_release(&inner);
        free(folder);
    }
    free(snapshot);
}

static bool take_listing(void *text, const HttpReply *reply, const void *bytes, size_t size, Error *err) {
    (void)reply;
    buf_add(text, bytes, size);
    return ((Buf *)text)->length <= LARGEST_LISTING || FAIL(err, "the list of files is too long");
}

bool hub_list(HubRepo *repo, Strings *files, Error *err) {
    if (!repo->online) {
        list_cached(repo, files);
        return true;
    }
    char *url = take_url(xprintf("api/models/%s", repo->name));
    Buf text = {0};
    HttpRequest request = request_for(repo, url, "HF_HUB_ETAG_TIMEOUT");
    request.take = take_listing;
    request.context = &text;
    HttpReply reply;
    cJSON *info = NULL;
    bool ok = ask_hub(repo, &request, &reply, err) == HUB_FOUND;
    if (ok && !json_parse_within(buf_text(&text), text.length, JSON_MESSAGE_VALUES, &info, err))
        ok = FAIL_IN(err, "the hub's list of files");
    const cJSON *sibling = NULL, *siblings = json_get(info, "siblings");
    ok = ok && (cJSON_IsArray(siblings) || FAIL(err, "the hub's answer lists no files"));
    cJSON_ArrayForEach(sibling, siblings) {
        /* A name becomes a path under the snapshot, so a name that would lead out of it is skipped. */
        const char *name = json_text(sibling, "rfilename");
        if (name && name[0] != '/' && !strstr(name, "../"))
            strings_add(files, name);
    }
    cJSON_Delete(info);
    http_reply_release(&reply);
    buf_release(&text);
    free(url);
    return ok;
}
