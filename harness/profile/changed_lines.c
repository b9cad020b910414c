#include "harness/profile/changed_lines.h"

#include <ctype.h>
#include <string.h>

#include "common/git/git.h"
#include "common/util/alloc.h"
#include "common/util/regex.h"
#include "common/util/text.h"

/* How many calls deep a function is sought among those that were inlined into one that grew. */
enum { DEEPEST_INLINING = 4, TAB_WIDTH = 8 };

/* A line of head's source, or one that the change removed. */
typedef struct {
    const char *file, *text;
    const char *function; /* the name of the outermost function that holds it, or NULL */
    size_t number;        /* for a removed line, that of the line which now follows it */
    char mark;            /* '+', '-' or ' ' */
} SourceLine;

typedef struct {
    Strings texts; /* the lines of the diff */
    StringTable names;
    SourceLine *lines;
    size_t count;
    /* While a file is read: the function that is open, and the indentation of its first line. */
    const char *function;
    size_t indentation;
} Diff;

static bool is_word_character(char character) {
    return isalnum((unsigned char)character) || character == '_';
}

static bool has_word(const char *text, const char *word) {
    size_t length = strlen(word);
    for (const char *at = text; length && (at = strstr(at, word)); at++)
        if ((at == text || !is_word_character(at[-1])) && !is_word_character(at[length]))
            return true;
    return false;
}

static bool is_code(const char *text) {
    static Regex blank_or_comment = {.pattern = "^\\s*($|//|/\\*|\\*(\\s|/|$)|#)"};
    return !regex_search(&blank_or_comment, text, NULL);
}

/* The name of the function whose definition the line begins, or NULL. */
static const char *defined_name(Diff *diff, const char *text) {
    static Regex call = {
        .pattern = "\\b(?!(?:func|fn|pub|__attribute__|__launch_bounds__|__declspec|decltype|alignas"
                   "|aligned|target|noexcept|requires|import|var|const|type)\\b)"
                   "([A-Za-z_]\\w*)\\s*(?:<[^()]*>|\\[[^()]*\\])?\\s*\\("};
    static Regex other = {.pattern = "^\\s*(@|class\\b|(if|for|while|switch|with)\\b)|^[^(<]*=|;\\s*$"};
    RegexMatch match;
    if (!regex_search(&call, text, &match) || regex_search(&other, text, NULL))
        return NULL;
    char *name = regex_group_copy(&match, 1);
    const char *kept = string_table_keep(&diff->names, name);
    free(name);
    return kept;
}

/* A function lasts until a line that is indented no more than its first. Such a line may also go on with the
 * function's heading, or be a label. */
static void follow_functions(Diff *diff, const char *text) {
    static Regex continuation = {.pattern = "^\\s*([){:]|where\\b|\\w+:\\s*$)"};
    size_t indentation = 0;
    for (const char *at = text; *at == ' ' || *at == '\t'; at++)
        indentation += *at == '\t' ? TAB_WIDTH : 1;
    if (!is_code(text) ||
        (diff->function && (indentation > diff->indentation || regex_search(&continuation, text, NULL))))
        return;
    diff->function = defined_name(diff, text);
    diff->indentation = indentation;
}

static void read_diff(Diff *diff, const char *text) {
    static Regex hunk = {.pattern = "^@@ -\\S+ \\+(\\d+)\\S* @@ ?(.*)"};
    static Regex source_file = {.pattern = "\\.(c|cc|cpp|cxx|h|hh|hpp|inc|inl|cu|cuh|m|mm|rs|go|py|js|zig)$"};
    strings_split(&diff->texts, text, "\n");
    const char *file = NULL;
    size_t number = 0;
    bool in_hunk = false;
    for (size_t i = 0; i < diff->texts.count; i++) {
        char *line = diff->texts.items[i];
        RegexMatch match;
        if (text_after(line, "diff --git ")) {
            in_hunk = false;
            file = NULL;
        } else if (!in_hunk && text_after(line, "+++ b/")) {
            line[strcspn(line, "\t")] = '\0';
            file = regex_search(&source_file, line, NULL) ? text_after(line, "+++ b/") : NULL;
        } else if (*line == '@' && regex_search(&hunk, line, &match)) {
            in_hunk = true;
            number = strtoull(match.groups[1].start, NULL, 10);
            diff->function = NULL;
            follow_functions(diff, match.groups[2].start);
        } else if (in_hunk && file && strchr("+- ", *line)) {
            /* A removed heading must not open a function that head no longer has. */
            if (*line != '-')
                follow_functions(diff, line + 1);
            *PUSH(diff->lines, diff->count) =
                (SourceLine){file, line + 1, diff->function, MAX(number, 1), *line};
            number += *line != '-';
        }
    }
}

/* The name by which a frame's function is defined: without its scopes, its template's arguments, or the
 * suffix of a closure within it. The caller frees it. */
static char *bare_name(const char *name) {
    static Regex decoration = {.pattern = "(<(?:[^<>]|(?1))*>|\\[(?:[^][]|(?1))*\\]|\\((?:[^()]|(?1))*\\))"
                                          "|::\\{.*|(\\.(func|gowrap)?\\d+)+$|:[^:]+\\.py$"};
    char *plain = regex_replace(&decoration, name, "");
    static Regex last_word = {.pattern = "(\\w+)( const)?$"};
    RegexMatch match;
    char *bare = regex_search(&last_word, plain, &match) ? regex_group_copy(&match, 1) : xstrdup("");
    free(plain);
    return bare;
}

/* How likely a changed line is to be the slow one. `callee` is what the time went into, or "". */
static int suspicion_of(const SourceLine *line, const char *callee) {
    static Regex loop = {.pattern = "\\b(for|while|loop)\\b"}, call = {.pattern = "\\w\\("};
    if (line->mark == ' ' || !is_code(line->text))
        return 0;
    int suspicion = line->mark == '+' ? 4 : 1;
    if (line->mark == '+' && has_word(line->text, callee))
        return suspicion + 3;
    return suspicion + (regex_search(&loop, line->text, NULL) ? 2 : regex_search(&call, line->text, NULL));
}

/* The most suspect changed line of any of the functions, or NULL. */
static const SourceLine *changed_line_in(const Diff *diff, const Strings *functions, const char *callee) {
    const SourceLine *best = NULL;
    int most = 0;
    for (const SourceLine *line = diff->lines; line < diff->lines + diff->count; line++)
        if (line->mark != ' ' && line->function && strings_contain(functions, line->function) &&
            suspicion_of(line, callee) > most) {
            most = suspicion_of(line, callee);
            best = line;
        }
    return best;
}

/* The functions of the changed files that any of `callers` mentions, without those in `seen`. */
static Strings callees_of(const Diff *diff, const Strings *callers, const Strings *seen) {
    static Regex word = {.pattern = "\\w+"};
    Strings callees = {0};
    for (const SourceLine *line = diff->lines; line < diff->lines + diff->count; line++) {
        if (line->mark == '-' || !line->function || !strings_contain(callers, line->function) ||
            !is_code(line->text))
            continue;
        RegexMatch match;
        for (size_t from = 0; regex_find(&word, line->text, strlen(line->text), from, &match);
             from = match.end) {
            char *name = regex_group_copy(&match, 0);
            if (string_table_find(&diff->names, name) != NOT_IN_TABLE && !strings_contain(seen, name) &&
                !strings_contain(&callees, name))
                strings_add(&callees, name);
            free(name);
        }
    }
    return callees;
}

/* Looks in the function, and then in what it calls. A callee that has a time of its own was not inlined. */
static const SourceLine *find_within(const Diff *diff, const char *function, const char *callee,
                                     const Strings *with_own_time) {
    Strings level = {0}, seen = {0};
    strings_add(&level, function);
    strings_add_all(&seen, with_own_time);
    const SourceLine *line = changed_line_in(diff, &level, callee);
    for (size_t depth = 0; !line && level.count && depth < DEEPEST_INLINING; depth++) {
        strings_add_all(&seen, &level);
        Strings next = callees_of(diff, &level, &seen);
        strings_release(&level);
        level = next;
        line = changed_line_in(diff, &level, callee);
    }
    strings_release(&level);
    strings_release(&seen);
    return line;
}

static void join(const Diff *diff, Growth *growth, const Strings *with_own_time) {
    char *function = bare_name(growth->name), *callee = bare_name(growth->mostly_in ? growth->mostly_in : "");
    const SourceLine *line = find_within(diff, function, callee, with_own_time);
    if (!line)
        line = changed_line_in(diff, &(Strings){&callee, 1}, "");
    for (size_t i = 0; !line && i < growth->callers.count; i++) {
        free(callee);
        callee = function;
        function = bare_name(growth->callers.items[i]);
        line = changed_line_in(diff, &(Strings){&function, 1}, callee);
    }
    if (line) {
        growth->file = xstrdup(line->file);
        growth->line = line->number;
        growth->changed_function = xstrdup(line->function);
    }
    free(callee);
    free(function);
}

static bool is_sure_function(const Growth *growth) {
    return growth->sure && growth->kind == TIME_FUNCTION;
}

void growths_join_diff(Growths *growths, const char *text) {
    Diff diff = {0};
    read_diff(&diff, text);
    Strings with_own_time = {0};
    for (size_t i = 0; i < growths->count; i++)
        if (growths->items[i].kind == TIME_FUNCTION)
            strings_adopt(&with_own_time, bare_name(growths->items[i].name));
    for (size_t i = 0; diff.count && i < growths->count; i++)
        if (is_sure_function(&growths->items[i]))
            join(&diff, &growths->items[i], &with_own_time);
    strings_release(&with_own_time);
    free(diff.lines);
    string_table_release(&diff.names);
    strings_release(&diff.texts);
}

void growths_join_change(Growths *growths, SourceChange change) {
    bool any = false;
    for (size_t i = 0; i < growths->count; i++)
        any |= is_sure_function(&growths->items[i]);
    Buf diff = {0};
    /* The context is a setting and not an option, so that it also reaches the diffs of submodules. A NULL
     * head ends the words early, which compares with the work tree. */
    if (any && change.repository &&
        git_ask(change.repository,
                GIT_WORDS("-c", "diff.context=1000000", "-c", "core.quotePath=false", "-c",
                          "diff.suppressBlankEmpty=false", "-c", "diff.relative=false", "diff", "--no-color",
                          "--no-ext-diff", "--no-textconv", "--submodule=diff", "--find-renames",
                          "--src-prefix=a/", "--dst-prefix=b/", change.base, change.head),
                &diff))
        growths_join_diff(growths, buf_text(&diff));
    buf_release(&diff);
}
