#include "harness/versions/pinned_version.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/text.h"

static PinKind kind_of_path(const char *path) {
    if (text_equal(path, DEPENDENCY_PATH))
        return PIN_DEPENDENCY;
    return text_equal(path, UNCOMMITTED_PATH) ? PIN_UNCOMMITTED : PIN_SUBMODULE;
}

void pinned_version_add_pin(PinnedVersion *version, const char *path, const char *value) {
    *PUSH(version->pins, version->pin_count) = (Pin){kind_of_path(path), xstrdup(path), xstrdup(value)};
}

PinnedVersion pinned_version_from_text(const char *text) {
    size_t length = strcspn(text, "\n");
    PinnedVersion version = {.commit = xstrndup(text, length)};
    Strings lines = {0};
    strings_split(&lines, text + length, "\n");
    for (size_t i = 0; i < lines.count; i++) {
        /* A path may hold '=', and a value cannot. */
        char *equals = strrchr(lines.items[i], '=');
        if (!equals)
            continue;
        *equals = '\0';
        pinned_version_add_pin(&version, lines.items[i], equals + 1);
    }
    strings_release(&lines);
    return version;
}

bool pinned_version_add_typed_pins(PinnedVersion *version, const char *typed, Error *err) {
    while (*typed) {
        const char *equals = typed + strcspn(typed, "=\n");
        size_t digits = *equals == '=' ? strspn(equals + 1, "0123456789abcdef") : 0;
        if (*typed != '+' || !digits)
            return FAIL(err, "'%s' is not +PATH=COMMIT", typed);
        char *path = xstrndup(typed + 1, (size_t)(equals - typed - 1)),
             *commit = xstrndup(equals + 1, digits);
        pinned_version_add_pin(version, path, commit);
        free(commit);
        free(path);
        typed = equals + 1 + digits;
    }
    return true;
}

const char *pinned_version_dependency(const PinnedVersion *version) {
    const char *commit = NULL;
    for (size_t i = 0; i < version->pin_count; i++)
        if (version->pins[i].kind == PIN_DEPENDENCY)
            commit = version->pins[i].value;
    return commit;
}

char *pinned_version_text(const PinnedVersion *version) {
    Buf text = {0};
    buf_puts(&text, version->commit);
    for (size_t i = 0; i < version->pin_count; i++)
        buf_printf(&text, "\n%s=%s", version->pins[i].path, version->pins[i].value);
    return buf_take(&text);
}

char *pinned_version_label(const PinnedVersion *version, int digits) {
    Buf label = {0};
    buf_printf(&label, "%.*s", digits, version->commit);
    for (size_t i = 0; i < version->pin_count; i++)
        buf_printf(&label, "+%s=%.*s", version->pins[i].path, digits, version->pins[i].value);
    return buf_take(&label);
}

void pinned_version_release(PinnedVersion *version) {
    for (size_t i = 0; i < version->pin_count; i++) {
        free(version->pins[i].path);
        free(version->pins[i].value);
    }
    free(version->pins);
    free(version->commit);
    *version = (PinnedVersion){0};
}
