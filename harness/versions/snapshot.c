#include "harness/versions/snapshot.h"

#include "common/git/git.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/pinned_version.h"
#include "harness/versions/script.h"

char *snapshots_folder(const char *source) {
    char *home = build_cache_checkout(source), *folder = path_join(home, "snapshots");
    free(home);
    return folder;
}

char *snapshot_version(const Project *project, const char *commit, const char *artifacts, Error *err) {
    if (!build_cache_is_ours(err))
        return NULL;
    char *source = git_top_folder(project->folder), *snapshots = snapshots_folder(source), *text = NULL;
    Buf script = script_with_gnu_tools(), hash = {0};
    buf_puts(&script, GIT_ISOLATION);
    script_set(&script, "source", source);
    script_set(&script, "snapshots", snapshots);
    script_set(&script, "artifacts", artifacts);
    script_add_file(&script, "git_functions");
    script_add_file(&script, "save_snapshot");
    if (child_capture(script.data, project->folder, &hash)) {
        PinnedVersion version = pinned_version_from_text(commit);
        if (hash.length)
            pinned_version_add_pin(&version, UNCOMMITTED_PATH, text_trim(hash.data));
        text = pinned_version_text(&version);
        pinned_version_release(&version);
    } else {
        error_set(err, "cannot copy the uncommitted changes of %s to %s", source, snapshots);
    }
    buf_release(&hash);
    buf_release(&script);
    free(snapshots);
    free(source);
    return text;
}

bool snapshot_take(TargetSpec *spec, const Project *project, Error *err) {
    const TargetDefinition *definition = spec->definition;
    if (!definition || !definition->build || spec->version)
        return true;
    char *commit = git_commit_of(project->folder, "HEAD");
    if (!commit)
        return true;
    spec->version = snapshot_version(project, commit, definition->artifacts, err);
    free(commit);
    return spec->version != NULL;
}
