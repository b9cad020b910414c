/* What the sources of releases share for asking servers and running installers; see release_list.h. */
#include "common/modelfile/download.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/release_list.h"
#include "harness/versions/script.h"

#define TIMEOUT_S 20

bool release_run_tool(const char *command, Buf *output, Error *err) {
    static Regex first_error = {.pattern = "(?mi)^(fatal|error|critical)\\b.*$"},
                 last_line = {.pattern = "(?m)^.*\\S(?=\\s*\\z)"};
    Buf script = {0};
    buf_puts(&script, GIT_ISOLATION);
    script_set(&script, "command", command);
    script_add_file(&script, "output_or_error");
    bool ok = child_capture(script.data, NULL, output);
    if (!ok) {
        RegexMatch match;
        bool found = regex_search(&first_error, buf_text(output), &match) ||
                     regex_search(&last_line, buf_text(output), &match);
        char *line = found ? regex_group_copy(&match, 0) : NULL;
        error_set(err, "%.400s", line ? text_trim(line) : "it failed without a message");
        secrets_redact_error(err);
        free(line);
    }
    buf_release(&script);
    return ok;
}

bool release_check_tool(const char *program, const char *advice, Error *err) {
    Buf command = {0}, output = {0};
    buf_puts(&command, "command -v");
    shell_add_word(&command, program);
    bool ok =
        child_capture(command.data, NULL, &output) || FAIL(err, "%s is not installed; %s", program, advice);
    buf_release(&output);
    buf_release(&command);
    return ok;
}

cJSON *release_get_json(HttpRequest request, HttpReply *reply, Error *err) {
    request.timeout_s = TIMEOUT_S;
    if (!download_send(&request, reply, NULL, err))
        return NULL;
    cJSON *json = reply->status == 200 ? json_parse(buf_text(&reply->body), reply->body.length) : NULL;
    if (reply->status != 200)
        error_set(err, "%s answered %ld", request.url, reply->status);
    else if (!json)
        error_set(err, "the answer of %s is not JSON", request.url);
    return json;
}

bool release_run_installer(Build *build, Buf *script, const char *installer, Error *err) {
    char *downloads = build_cache_folder(installer);
    Buf whole = {0}, seal = script_with_gnu_tools();
    script_set(&whole, "downloads", downloads);
    buf_puts(&whole, buf_text(script));
    bool ok = build_run_command(build, whole.data, build->folder, NULL, err);
    /* What a failed installation did download is kept too, and so must be counted. */
    build_add_seal(&seal);
    script_run(&seal, build->target, downloads, NULL, &(Error){0});
    buf_release(&whole);
    buf_release(script);
    free(downloads);
    return ok;
}
