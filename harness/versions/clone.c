#include "harness/versions/clone.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/git/git.h"
#include "common/os/file.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/script.h"
#include "harness/versions/snapshot.h"

/* A submodule comes from the user's own copy where that has the commit, which needs no network
 * and finds what is not pushed yet. Git must leave nothing at work in the background. */
static const char FUNCTIONS[] =
    "git() { command git -c gc.autoDetach=false -c maintenance.autoDetach=false -c core.fsmonitor=false "
    "\"$@\"; }\n"
    "take() { git fetch -q --update-shallow --no-recurse-submodules --force --tags -- \"$1\" \"$2\" && "
    "  rm -f \"$(git rev-parse --git-path index.lock)\" && git checkout -qf --detach \"$2\"; }\n"
    "modules() (\n"
    "  [ -f .gitmodules ] || exit 0\n"
    "  git -c core.quotePath=false ls-files -s | sed -n 's/^160000 \\([0-9a-f]*\\) 0./\\1 /p' |\n"
    "  while read -r want path; do\n"
    "    git submodule -q init -- \"$path\" || continue\n"
    "    if [ -e \"$1/$path/.git\" ] && git -C \"$1/$path\" cat-file -e \"$want\" 2>/dev/null; then\n"
    "      [ -e \"$path/.git\" ] || git init -q \"./$path\"\n"
    "      git submodule -q sync -- \"$path\"\n"
    "      (cd \"./$path\" && take \"$1/$path\" \"$want\") </dev/null || exit\n"
    "    else\n"
    "      git submodule -q sync -- \"$path\"\n"
    "      git -c protocol.file.allow=always submodule -q update --force -- \"$path\" </dev/null || exit\n"
    "    fi\n"
    "    (cd \"./$path\" && modules \"$1/$path\") </dev/null || exit\n"
    "  done)\n"
    "pin() (cd \"./$1\" && { git checkout -qf --detach \"$2\" || take \"$source/$1\" \"$2\" || take origin "
    "\"$2\"; } &&\n"
    "  modules \"$source/$1\")\n";

/* A checkout leaves the folder of a submodule that the commit does not have. */
static const char TAKE_COMMIT[] =
    "git init -q . || exit 1\n"
    /* A CI job's token may be in the URL, and builds can read this clone. */
    "url=$(git -C \"$source\" config remote.origin.url | sed -E 's,^(https?://)[^/]*@,\\1,')\n"
    "git config remote.origin.url \"${url:-$source}\"\n"
    "before=$(git -c core.quotePath=false ls-files -s | sed -n 's/^160000 [0-9a-f]* 0.//p')\n"
    "take \"$source\" \"$commit\" || exit 1\n"
    "printf '%s\\n' \"$before\" | while read -r path; do\n"
    "  [ -z \"$path\" ] || [ -n \"$(git --literal-pathspecs ls-files -- \"$path\")\" ] || rm -rf "
    "\"./$path\"\n"
    "done\n";

/* A build tool sees neither a changed command nor a changed default of an option that CMake has cached. */
static const char TIDY[] =
    "[ -n \"$recipe\" ] && [ \"$(cat ../recipe 2>/dev/null)\" = \"$recipe\" ] ||\n"
    "  { git clean -qffdx && git submodule -q foreach --recursive git clean -qffdx; } || exit 1\n"
    "rm -f ../recipe\n"
    "lists=$(git ls-files -s --recurse-submodules '*CMakeLists.txt' '*.cmake' | cksum)\n"
    "[ \"$(cat ../lists 2>/dev/null)\" = \"$lists\" ] || find . -name CMakeCache.txt -exec rm -f {} +\n"
    "echo \"$lists\" >../lists\n";

bool clone_open(Clone *clone, const char *project_folder, const char *version, Error *err) {
    *clone = (Clone){.source = git_top_folder(project_folder),
                     .prefix = git_line(project_folder, GIT_WORDS("rev-parse", "--show-prefix"))};
    if (!build_cache_is_ours(err))
        return false;
    if (!clone->source)
        return FAIL(err, "%s is not in a git repository", project_folder);
    clone->prefix = clone->prefix ? clone->prefix : xstrdup("./");
    clone->home = build_cache_checkout(clone->source);
    clone->parked = path_join(clone->home, "parked");
    clone->building = path_join(clone->home, "building");
    strings_split(&clone->version, version, "\n");
    return true;
}

static Buf begin_script(const Clone *clone) {
    Buf script = {0};
    buf_puts(&script, host_gnu_tools());
    script_set(&script, "source", clone->source);
    script_set(&script, "prefix", clone->prefix);
    script_set(&script, "home", clone->home);
    script_set(&script, "commit", clone->version.items[0]);
    buf_puts(&script, FUNCTIONS);
    return script;
}

/* A git that was killed or ran out of room may have left lock files, or half a repository. So a marker stands
 * while it works, and a clone that still has one is made anew. */
static bool run_parked(const Clone *clone, Buf *script, Target *target, Error *err) {
    char *marker = path_join(clone->home, "unsettled");
    /* It is still at its building path if tokpace was killed during a build. */
    rename(clone->building, clone->parked);
    bool ready = (!file_exists(marker) || build_cache_remove(clone->parked) ||
                  FAIL(err, "cannot remove %s", clone->parked)) &&
                 file_write(marker, "", err);
    bool ok = ready && script_run(script, target, clone->parked, clone->home, err);
    if (ok || (ready && script_is_to_blame(clone->home)))
        unlink(marker);
    buf_release(script);
    free(marker);
    return ok || FAIL_IN(err, "cannot check out %.12s", clone->version.items[0]);
}

bool clone_check_out(const Clone *clone, Target *target, bool *broken, Error *err) {
    Buf script = begin_script(clone);
    buf_puts(&script, TAKE_COMMIT);
    if (!run_parked(clone, &script, target, err))
        return false;
    script = begin_script(clone);
    buf_puts(&script, "modules \"$source\" || exit 1\n");
    for (size_t i = 1; i < clone->version.count; i++) {
        const char *pin = clone->version.items[i], *equals = strrchr(pin, '=');
        char *path = xstrndup(pin, (size_t)(equals - pin));
        script_set(&script, "path", path);
        script_set(&script, "want", equals + 1);
        if (text_equal(path, SNAPSHOT_PIN))
            snapshot_add_overlay(&script);
        else
            buf_puts(&script, *path ? "pin \"$path\" \"$want\" || exit 1\n" : "");
        free(path);
    }
    bool ok = run_parked(clone, &script, target, err);
    *broken = !ok && script_is_to_blame(clone->home);
    return ok;
}

bool clone_begin_build(const Clone *clone, Target *target, const char *recipe, bool *broken, Error *err) {
    /* Before the checkout, which restores any that are tracked. Making the others again is at most a link. */
    Buf script = begin_script(clone);
    buf_printf(&script,
               "cd \"./$prefix\" 2>/dev/null || exit 0\nfor one in %s; do\n"
               "  case $one in /* | ../*) ;; *) [ -d \"$one\" ] || rm -f -- \"$one\" ;; esac\ndone\n",
               clone->artifacts ? clone->artifacts : "");
    if (!run_parked(clone, &script, target, err) || !clone_check_out(clone, target, broken, err))
        return false;
    script_set(&script, "recipe", recipe ? recipe : "");
    buf_puts(&script, TIDY);
    return run_parked(clone, &script, target, err) &&
           (rename(clone->parked, clone->building) == 0 || FAIL_ERRNO(err, "cannot move %s", clone->parked));
}

void clone_end_build(const Clone *clone, const char *recipe) {
    char *stamp = path_join(clone->home, "recipe");
    Error ignored;
    if (rename(clone->building, clone->parked) == 0 && recipe)
        file_write(stamp, recipe, &ignored);
    free(stamp);
}

void clone_release(Clone *clone) {
    char *texts[] = {clone->source, clone->prefix, clone->home, clone->parked, clone->building};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    strings_release(&clone->version);
}
