#include "common/util/regex.h"

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>
#include <string.h>

#include "common/util/alloc.h"
#include "common/util/buf.h"

/* PCRE2's JIT cannot anchor a pattern at match time, so an anchored match has a compiled form of its own. */
struct CompiledRegex {
    pcre2_code *anywhere, *anchored;
    pcre2_match_data *offsets;
};

static pcre2_code *compile(const char *pattern, uint32_t options) {
    pcre2_compile_context *context = pcre2_compile_context_create(NULL);
    if (!context)
        abort();
    pcre2_set_newline(context, PCRE2_NEWLINE_LF);
    int error;
    PCRE2_SIZE error_offset;
    pcre2_code *code =
        pcre2_compile((PCRE2_SPTR)pattern, PCRE2_ZERO_TERMINATED, options, &error, &error_offset, context);
    pcre2_compile_context_free(context);
    if (!code)
        abort(); /* the pattern is wrong, and `error_offset` says where */
    /* On a platform without the JIT this call fails, and pcre2_match interprets the pattern. */
    pcre2_jit_compile(code, PCRE2_JIT_COMPLETE);
    return code;
}

static uint32_t syntax_options(const Regex *regex) {
    return regex->unicode ? PCRE2_UTF | PCRE2_MATCH_INVALID_UTF | PCRE2_ALT_BSUX : 0;
}

bool regex_is_valid(const Regex *regex) {
    int error;
    PCRE2_SIZE error_offset;
    pcre2_code *code = pcre2_compile((PCRE2_SPTR)regex->pattern, PCRE2_ZERO_TERMINATED, syntax_options(regex),
                                     &error, &error_offset, NULL);
    bool is_valid = code != NULL;
    pcre2_code_free(code);
    return is_valid;
}

static const pcre2_code *compiled_code(Regex *regex, bool anchored) {
    if (!regex->compiled) {
        regex->compiled = xcalloc(1, sizeof *regex->compiled);
        regex->compiled->offsets = pcre2_match_data_create(REGEX_MOST_GROUPS, NULL);
        if (!regex->compiled->offsets)
            abort();
    }
    pcre2_code **code = anchored ? &regex->compiled->anchored : &regex->compiled->anywhere;
    if (!*code)
        *code = compile(regex->pattern, syntax_options(regex) | (anchored ? PCRE2_ANCHORED : 0));
    return *code;
}

static bool run(Regex *regex, bool anchored, const char *text, size_t length, size_t from,
                RegexMatch *match) {
    const pcre2_code *code = compiled_code(regex, anchored);
    int group_count = pcre2_match(code, (PCRE2_SPTR)text, length, from, 0, regex->compiled->offsets, NULL);
    if (group_count < 0)
        return false;
    if (!match)
        return true;
    if (group_count == 0)
        abort(); /* the pattern has more than REGEX_MOST_GROUPS groups */
    const PCRE2_SIZE *offsets = pcre2_get_ovector_pointer(regex->compiled->offsets);
    *match = (RegexMatch){.start = offsets[0], .end = offsets[1]};
    for (size_t i = 0; i < (size_t)group_count; i++)
        if (offsets[2 * i] != PCRE2_UNSET)
            match->groups[i] = (RegexGroup){text + offsets[2 * i], offsets[2 * i + 1] - offsets[2 * i]};
    return true;
}

bool regex_find(Regex *regex, const char *text, size_t length, size_t from, RegexMatch *match) {
    return run(regex, false, text, length, from, match);
}

bool regex_match_at(Regex *regex, const char *text, size_t length, size_t at, RegexMatch *match) {
    return run(regex, true, text, length, at, match);
}

bool regex_search(Regex *regex, const char *text, RegexMatch *match) {
    return run(regex, false, text, strlen(text), 0, match);
}

char *regex_replace(Regex *regex, const char *text, const char *replacement) {
    size_t length = strlen(text), copied = 0, from = 0;
    Buf out = {0};
    RegexMatch match;
    while (from <= length && regex_find(regex, text, length, from, &match)) {
        buf_add(&out, text + copied, match.start - copied);
        buf_puts(&out, replacement);
        copied = match.end;
        from = match.end > match.start ? match.end : match.end + 1; /* an empty match must not repeat */
    }
    buf_puts(&out, text + copied);
    return buf_take(&out);
}

char *regex_group_copy(const RegexMatch *match, size_t group) {
    const RegexGroup *found = &match->groups[group];
    return found->start ? xstrndup(found->start, found->length) : NULL;
}

void regex_release(Regex *regex) {
    if (!regex->compiled)
        return;
    pcre2_code_free(regex->compiled->anywhere);
    pcre2_code_free(regex->compiled->anchored);
    pcre2_match_data_free(regex->compiled->offsets);
    free(regex->compiled);
    regex->compiled = NULL;
}
