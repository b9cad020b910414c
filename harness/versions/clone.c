#include "harness/versions/clone.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "common/git/git.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/script.h"
#include "harness/versions/snapshot.h"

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
    clone->version = pinned_version_from_text(version);
    return true;
}

static Buf begin_script(const Clone *clone) {
    Buf script = script_with_gnu_tools();
    script_set(&script, "source", clone->source);
    script_add_file(&script, "git_functions");
    return script;
}

/* Ends the script with scripts/NAME.sh, and runs it in the parked clone.
 *
 * A git that was killed or ran out of space may have left lock files, or half a repository. So the file
 * "unsettled" exists while a script runs, and a clone that still has that file is made anew. */
static bool run_parked(const Clone *clone, Buf *script, const char *name, Target *target, Error *err) {
    script_add_file(script, name);
    char *unsettled = path_join(clone->home, "unsettled");
    /* The clone is still at its building path if tokpace was killed during a build. */
    rename(clone->building, clone->parked);
    bool ready = true;
    if (file_exists(unsettled) && !build_cache_remove(clone->parked))
        ready = FAIL(err, "cannot remove %s", clone->parked);
    ready = ready && file_write(unsettled, "", err);
    bool ok = ready && script_run(script, target, clone->parked, clone->home, err);
    if (ok || (ready && script_is_to_blame(clone->home)))
        unlink(unsettled);
    buf_release(script);
    free(unsettled);
    return ok || FAIL_IN(err, "cannot check out %.12s", clone->version.commit);
}

static bool check_out_commit(const Clone *clone, Target *target, Error *err) {
    Buf script = begin_script(clone);
    script_set(&script, "commit", clone->version.commit);
    return run_parked(clone, &script, "check_out_commit", target, err);
}

/* The dependency is left out, since the user's --pin command sets it as part of the build. */
static bool check_out_pins(const Clone *clone, Target *target, Error *err) {
    Buf script = begin_script(clone);
    char *snapshots = snapshots_folder(clone->source);
    script_set(&script, "snapshots", snapshots);
    free(snapshots);
    buf_puts(&script, "set --");
    for (size_t i = 0; i < clone->version.pin_count; i++) {
        const Pin *pin = &clone->version.pins[i];
        if (pin->kind == PIN_DEPENDENCY)
            continue;
        shell_add_word(&script, pin->kind == PIN_SUBMODULE ? "submodule" : "uncommitted");
        shell_add_word(&script, pin->path);
        shell_add_word(&script, pin->value);
    }
    buf_putc(&script, '\n');
    return run_parked(clone, &script, "check_out_pins", target, err);
}

bool clone_check_out(const Clone *clone, Target *target, bool *broken, Error *err) {
    if (!check_out_commit(clone, target, err))
        return false;
    bool ok = check_out_pins(clone, target, err);
    *broken = !ok && script_is_to_blame(clone->home);
    return ok;
}

static bool remove_artifacts(const Clone *clone, Target *target, const char *artifacts, Error *err) {
    Buf script = begin_script(clone);
    script_set(&script, "prefix", clone->prefix);
    script_set(&script, "artifacts", artifacts);
    return run_parked(clone, &script, "remove_artifacts", target, err);
}

static bool clean_for_build(const Clone *clone, Target *target, const char *recipe, Error *err) {
    Buf script = begin_script(clone);
    script_set(&script, "recipe", recipe);
    return run_parked(clone, &script, "clean_for_build", target, err);
}

bool clone_begin_build(const Clone *clone, Target *target, const char *artifacts, const char *recipe,
                       bool *broken, Error *err) {
    if (!remove_artifacts(clone, target, artifacts, err) || !clone_check_out(clone, target, broken, err) ||
        !clean_for_build(clone, target, recipe, err))
        return false;
    return rename(clone->parked, clone->building) == 0 || FAIL_ERRNO(err, "cannot move %s", clone->parked);
}

void clone_end_build(const Clone *clone, const char *recipe) {
    char *note = path_join(clone->home, "recipe");
    Error ignored;
    if (rename(clone->building, clone->parked) == 0 && recipe)
        file_write(note, recipe, &ignored);
    free(note);
}

void clone_release(Clone *clone) {
    char *texts[] = {clone->source, clone->prefix, clone->home, clone->parked, clone->building};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        free(texts[i]);
    pinned_version_release(&clone->version);
}
