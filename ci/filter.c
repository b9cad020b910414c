/* The gate's path filters, 'paths' and 'ignore'. Their patterns are git pathspecs, so git does
 * the matching. */
#include <string.h>

#include "ci/change.h"
#include "common/git/git.h"
#include "common/os/file.h"
#include "common/util/alloc.h"

/* How git prints the file mode of a submodule. */
#define SUBMODULE_MODE "160000 "

/* Some of the repository's files. */
typedef struct {
    const char *folder; /* the patterns are relative to it */
    Strings paths;      /* with none, the whole repository */
    Strings ignore;
} FileSet;

/* Whether the git command `words`, limited to `files`, prints something that contains `needle`. A command
 * that fails counts as a match, so that a failure cannot skip the gate. */
static bool git_prints(const char *const *words, FileSet files, const char *needle) {
    Strings all = {0};
    for (; *words; words++)
        strings_add(&all, *words);
    strings_add(&all, "--");
    strings_add_all(&all, &files.paths);
    if (!files.paths.count)
        strings_add(&all, ":/");
    for (size_t i = 0; i < files.ignore.count; i++)
        strings_adopt(&all, xprintf(":(exclude)%s", files.ignore.items[i]));
    strings_adopt(&all, NULL);
    Buf output = {0};
    bool found = !git_ask(files.folder, (const char *const *)all.items, &output) ||
                 (output.length && strstr(output.data, needle));
    buf_release(&output);
    strings_release(&all);
    return found;
}

/* Whether git lists any of `files` as changed, with `needle` in the listing. An empty needle matches any
 * file. */
static bool changes_any(const Change *change, FileSet files, const char *needle) {
    if (git_prints(GIT_WORDS("diff-tree", "-r", "--ignore-submodules=none", change->base, change->head),
                   files, needle))
        return true;
    return change->uncommitted && git_prints(GIT_WORDS("--no-optional-locks", "status", "--porcelain=2",
                                                       "--untracked-files=all", "--ignore-submodules=none"),
                                             files, needle);
}

static bool changes_project_file(const Change *change, const Project *project) {
    FileSet file = {.folder = project->folder};
    strings_add(&file.paths, project->ini.origin ? path_name(project->ini.origin) : PROJECT_FILE);
    bool changes = project->commit && changes_any(change, file, "");
    strings_release(&file.paths);
    return changes;
}

/* No pattern can see inside a submodule, so a change to any submodule counts, unless that one is ignored. */
static bool changes_submodule(const Change *change, FileSet files) {
    return changes_any(change, (FileSet){.folder = files.folder, .ignore = files.ignore}, SUBMODULE_MODE);
}

/* A pattern that matches no file is probably misspelt, and would skip every gate. */
static bool check_patterns(FileSet files, Strings *notes) {
    for (size_t i = 0; i < files.paths.count; i++) {
        FileSet one = {.folder = files.folder, .paths = {&files.paths.items[i], 1}};
        if (!git_prints(GIT_WORDS("ls-files"), one, "")) {
            strings_adopt(notes,
                          xprintf("The path filter '%s' matches no file, so the filters were not used.",
                                  files.paths.items[i]));
            return false;
        }
    }
    return true;
}

static void split_patterns(const Strings *lines, Strings *patterns) {
    for (size_t i = 0; i < lines->count; i++)
        strings_split(patterns, lines->items[i], ", \t");
}

bool change_is_filtered(const Change *change, const Project *project, const GateSettings *settings,
                        Strings *notes) {
    FileSet files = {.folder = project->folder};
    split_patterns(&settings->paths, &files.paths);
    split_patterns(&settings->ignore, &files.ignore);
    bool has_filters = files.paths.count || files.ignore.count;
    bool must_measure = !has_filters || changes_any(change, files, "") || changes_submodule(change, files) ||
                        changes_project_file(change, project);
    bool filtered = !must_measure && check_patterns(files, notes);
    strings_release(&files.ignore);
    strings_release(&files.paths);
    return filtered;
}
