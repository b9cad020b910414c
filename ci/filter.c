/* Path filters, which are git's own pathspecs. */
#include <string.h>

#include "ci/change.h"
#include "common/git/git.h"
#include "common/os/file.h"
#include "common/util/alloc.h"

/* Whether git prints `needle` for the paths, or fails: a doubt must not skip the gate. With no `paths` it is
 * the whole repository. */
static bool prints(const char *folder, const char *const *words, const Strings *paths, const Strings *ignore,
                   const char *needle) {
    Strings all = {0};
    for (; *words; words++)
        strings_add(&all, *words);
    strings_add(&all, "--");
    for (size_t i = 0; i < MAX(paths->count, 1); i++)
        strings_add(&all, paths->count ? paths->items[i] : ":/");
    for (size_t i = 0; i < ignore->count; i++)
        strings_adopt(&all, xprintf(":(exclude)%s", ignore->items[i]));
    strings_adopt(&all, NULL);
    Buf output = {0};
    bool found = !git_ask(folder, (const char *const *)all.items, &output) ||
                 (output.length && strstr(output.data, needle));
    buf_release(&output);
    strings_release(&all);
    return found;
}

static bool differs(const Change *change, const char *folder, const Strings *paths, const Strings *ignore,
                    const char *needle) {
    return prints(folder,
                  GIT_WORDS("diff-tree", "-r", "--ignore-submodules=none", change->base, change->head), paths,
                  ignore, needle) ||
           (change->uncommitted && (prints(folder,
                                           GIT_WORDS("--no-optional-locks", "status", "--porcelain=2",
                                                     "--untracked-files=all", "--ignore-submodules=none"),
                                           paths, ignore, needle)));
}

static void split_patterns(const Strings *lines, Strings *patterns) {
    for (size_t i = 0; i < lines->count; i++)
        strings_split(patterns, lines->items[i], ", \t");
}

const char *change_is_filtered(const Change *change, const Project *project, const GateSettings *settings,
                               Strings *notes) {
    Strings paths = {0}, ignore = {0}, own = {0};
    const Strings none = {0};
    split_patterns(&settings->paths, &paths);
    split_patterns(&settings->ignore, &ignore);
    strings_add(&own, project->ini.origin ? path_name(project->ini.origin) : PROJECT_FILE);
    /* No pattern sees inside a submodule, whose mode is 160000. */
    bool counts = !(paths.count + ignore.count) || differs(change, project->folder, &paths, &ignore, "") ||
                  differs(change, project->folder, &none, &ignore, "160000 ") ||
                  (project->commit && differs(change, project->folder, &own, &none, ""));
    for (size_t i = 0; !counts && i < paths.count; i++)
        if ((counts =
                 !prints(project->folder, GIT_WORDS("ls-files"), &(Strings){&paths.items[i], 1}, &none, "")))
            strings_adopt(notes,
                          xprintf("The path filter '%s' matches no file, so the filters were not used.",
                                  paths.items[i]));
    strings_release(&own);
    strings_release(&ignore);
    strings_release(&paths);
    return counts ? NULL : "the path filters leave out every file that changed";
}
