/* Finds out whether a change's slowdown is accepted, by a label on its pull request or by a trailer in one of
 * its commit messages. */
#include <string.h>
#include <strings.h>

#include "ci/change.h"
#include "common/git/git.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

#define DEFAULT_LABEL "accept-slowdown"
#define USUAL_TRAILER "Accept-Slowdown"

/* The text after "KEY:" on the first line that starts so and has some, or NULL. The caller frees it. */
static char *value_of(const char *text, const char *key) {
    Strings lines = {0};
    strings_split(&lines, text ? text : "", "\r\n");
    char *value = NULL;
    for (size_t i = 0, length = strlen(key); !value && i < lines.count; i++)
        if (strncasecmp(lines.items[i], key, length) == 0 && lines.items[i][length] == ':') {
            const char *rest = text_trim(lines.items[i] + length + 1);
            value = *rest ? xstrdup(rest) : NULL;
        }
    strings_release(&lines);
    return value;
}

/* Frees `by` and `reason`. */
static cJSON *acceptance_json(char *by, char *reason) {
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "by", by);
    json_add_text(object, "reason", reason);
    free(reason);
    free(by);
    return object;
}

/* Git prints each of the change's commits as its id, its trailers and the byte 1. */
static cJSON *by_trailer(const Change *change, const char *key) {
    Buf log = {0};
    git_ask(change->top,
            GIT_WORDS("log", "--no-show-signature", "--format=%H%n%(trailers:only,unfold)%x01", change->head,
                      "--not", change->base, "--"),
            &log);
    cJSON *found = NULL;
    for (char *rest = log.data; rest && !found;) {
        char *commit = text_trim(strsep(&rest, "\1"));
        char *reason = value_of(commit, key);
        if (reason)
            found = acceptance_json(xprintf("a trailer of %.12s", commit), reason);
    }
    buf_release(&log);
    return found;
}

const char *accepting_label(const GateSettings *settings) {
    const char *label = settings->accept_label ? settings->accept_label : DEFAULT_LABEL;
    return text_same_name(label, "none") ? NULL : label;
}

/* None is the default, since any contributor can write a trailer. */
const char *accepting_trailer(const GateSettings *settings) {
    const char *key = settings->accept_trailer;
    bool on = false;
    if (key && text_to_flag(key, &on))
        return on ? USUAL_TRAILER : NULL;
    return key && !text_same_name(key, "none") ? key : NULL;
}

/* The reason is a line in the pull request's description that looks like the trailer, or else the label's own
 * description. */
static cJSON *by_label(const Ci *ci, const char *label, const char *trailer) {
    for (size_t i = 0; i < ci->labels.count; i++) {
        if (!text_same_name(ci->labels.items[i], label))
            continue;
        const char *note = i < ci->label_notes.count ? ci->label_notes.items[i] : "";
        char *reason = value_of(ci->description, trailer);
        if (!reason)
            reason = xstrdup(*note ? note : "no reason was given");
        return acceptance_json(xprintf("the label %s", label), reason);
    }
    return NULL;
}

cJSON *change_acceptance(const Change *change, const Ci *ci, const GateSettings *settings) {
    const char *label = accepting_label(settings);
    const char *trailer = accepting_trailer(settings);
    cJSON *found = NULL;
    if (label)
        found = by_label(ci, label, trailer ? trailer : USUAL_TRAILER);
    if (!found && trailer)
        found = by_trailer(change, trailer);
    return found;
}

bool change_has_ignored_trailer(const Change *change, const GateSettings *settings) {
    cJSON *found = accepting_trailer(settings) ? NULL : by_trailer(change, USUAL_TRAILER);
    bool has = found != NULL;
    cJSON_Delete(found);
    return has;
}
