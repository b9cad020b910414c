/* A label or a trailer that accepts a slowdown. */
#include <string.h>
#include <strings.h>

#include "ci/change.h"
#include "common/git/git.h"
#include "common/util/alloc.h"
#include "common/util/text.h"

#define USUAL_LABEL "accept-slowdown"
#define USUAL_TRAILER "Accept-Slowdown"

/* The text after "KEY:" at the start of a line, to be freed; NULL if there is none. */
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

/* Frees both. */
static cJSON *acceptance(char *by, char *reason) {
    cJSON *object = cJSON_CreateObject();
    json_add_text(object, "by", by);
    json_add_text(object, "reason", reason);
    free(reason);
    free(by);
    return object;
}

static cJSON *by_trailer(const Change *change, const char *key) {
    Buf log = {0};
    git_ask(change->top,
            GIT_WORDS("log", "--no-show-signature", "--format=%H%n%(trailers:only,unfold)%x01", change->head,
                      "--not", change->base, "--"),
            &log);
    cJSON *found = NULL;
    for (char *rest = log.data; rest && !found;) {
        char *commit = text_trim(strsep(&rest, "\1")), *reason = value_of(commit, key);
        found = reason ? acceptance(xprintf("a trailer of %.12s", commit), reason) : NULL;
    }
    buf_release(&log);
    return found;
}

/* NULL if trailers are off, as they are by default, since anyone can write one. */
static const char *trailer_of(const GateSettings *settings) {
    const char *key = settings->accept_trailer;
    bool on = false;
    if (key && text_to_flag(key, &on))
        return on ? USUAL_TRAILER : NULL;
    return key && !text_same_name(key, "none") ? key : NULL;
}

cJSON *change_acceptance(const Change *change, const Ci *ci, const GateSettings *settings) {
    const char *label = settings->accept_label ? settings->accept_label : USUAL_LABEL,
               *key = trailer_of(settings);
    for (size_t i = 0; !text_same_name(label, "none") && i < ci->labels.count; i++) {
        if (!text_same_name(ci->labels.items[i], label))
            continue;
        char *reason = value_of(ci->description, key ? key : USUAL_TRAILER);
        const char *note = i < ci->label_notes.count ? ci->label_notes.items[i] : "";
        return acceptance(xprintf("the label %s", label),
                          reason ? reason : xstrdup(*note ? note : "no reason was given"));
    }
    return key ? by_trailer(change, key) : NULL;
}

bool change_has_ignored_trailer(const Change *change, const GateSettings *settings) {
    cJSON *found = trailer_of(settings) ? NULL : by_trailer(change, USUAL_TRAILER);
    bool has = found != NULL;
    cJSON_Delete(found);
    return has;
}
