#include "harness/versions/snapshot.h"

#include "common/git/git.h"
#include "common/os/host.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/versions/build_cache.h"
#include "harness/versions/script.h"

/* `save TREE FOLDER` leaves a patch, an archive of the new files, and a numbered folder for each submodule.
 * An earlier build that git does not ignore must not pass for this one's work, so `new` leaves out the
 * artifacts, and their folders if nothing in those is tracked. It prints the hash, or nothing for a clean
 * tree. */
static const char SAVE[] =
    "set -e; export GIT_OPTIONAL_LOCKS=0\n"
    "new() (set -f; set -- ':!*.o' ':!*CMakeCache.txt' ':!*.tokpace/*'\n"
    "  for one in $artifacts; do\n"
    "    case $one in /* | ../*) continue ;; esac; one=${one#./}\n"
    "    [ -n \"$(git ls-files -- \"$prefix${one%%/*}\")\" ] || one=${one%%/*}\n"
    "    set -- \"$@\" \":!$prefix$one\"\n"
    "  done; git ls-files -oz --exclude-standard -- . \"$@\")\n"
    "save() (cd \"$1\"; mkdir -p \"$2\"; new >\"$2/new\"\n"
    "  git diff-index -p --binary --no-ext-diff --ignore-submodules HEAD -- >\"$2/patch\"\n"
    "  tar --null --exclude=.git --sort=name --mtime=@0 --owner=0 --group=0 -T \"$2/new\" -cf "
    "\"$2/new.tar\"\n"
    "  if [ -s \"$2/patch\" ] || [ -s \"$2/new\" ]; then : >\"$all/changed\"; fi\n"
    "  n=0; git -c core.quotePath=false ls-files -s | sed -n 's/^160000 [0-9a-f]* 0.//p' |\n"
    "  while read -r path; do\n"
    "    [ -e \"$path/.git\" ] || continue\n"
    "    n=$((n + 1)) at=$(git -C \"$path\" rev-parse HEAD)\n"
    "    printf '%s\\n' \"$n $at $path\" >>\"$2/inner\"\n"
    "    [ \"$at\" = \"$(git rev-parse \"HEAD:$path\")\" ] || : >\"$all/changed\"\n"
    "    artifacts= save \"$1/$path\" \"$2/$n\" </dev/null\n"
    "  done)\n"
    "prefix=$(git rev-parse --show-prefix) all=$home/snapshots/new\n"
    "rm -rf \"$all\"; mkdir -p \"$all\"\n"
    /* Those of an earlier command, which has ended, since this one holds the cache's lock. */
    "find \"$home/snapshots\" -mindepth 1 -maxdepth 1 -mmin +30 -exec rm -rf {} +\n"
    "save \"$source\" \"$all\"\n"
    "[ -e \"$all/changed\" ] || exit 0\n"
    "cd \"$all\"; hash=$(find . -type f | sort | xargs sha256sum | sha256sum | cut -c 1-32)\n"
    "rm -rf \"../$hash\"; mv \"$all\" \"../$hash\"; echo \"$hash\"\n";

/* All is staged, so that the next checkout removes it. A new file that is a program is dated back, so that a
 * build tool does not take it for up to date. */
static const char OVERLAY[] =
    "overlay() (tar -xmf \"$2/new.tar\" || exit\n"
    "  xargs -0r sh -c 'for one; do [ -f \"$one\" ] && [ -x \"$one\" ] && "
    "[ \"$(head -c 4 \"./$one\" | tail -c 3)\" = ELF ] && touch -t 198001010000 \"./$one\"; done; :' - "
    "<\"$2/new\"\n"
    "  [ ! -s \"$2/new\" ] || git --literal-pathspecs add -f --pathspec-file-nul "
    "--pathspec-from-file=\"$2/new\" || exit\n"
    "  [ ! -s \"$2/patch\" ] || git apply --index --whitespace=nowarn \"$2/patch\" || exit\n"
    "  [ ! -e \"$2/inner\" ] || while read -r n at path; do\n"
    "    [ -e \"$path/.git\" ] || git init -q \"./$path\"\n"
    "    git update-index --add --cacheinfo \"160000,$at,$path\"\n"
    "    (cd \"./$path\" && take \"$1/$path\" \"$at\" && overlay \"$1/$path\" \"$2/$n\") </dev/null || exit\n"
    "  done <\"$2/inner\")\n"
    "overlay \"$source\" \"$home/snapshots/$want\" || exit 1\n";

void snapshot_add_overlay(Buf *script) {
    buf_puts(script, OVERLAY);
}

char *snapshot_version(const Project *project, const char *commit, const char *artifacts, Error *err) {
    if (!build_cache_is_ours(err))
        return NULL;
    char *source = git_top_folder(project->folder), *home = build_cache_checkout(source), *version = NULL;
    Buf script = {0}, output = {0};
    buf_printf(&script, "%s" GIT_ISOLATION, host_gnu_tools());
    script_set(&script, "source", source);
    script_set(&script, "home", home);
    script_set(&script, "artifacts", artifacts ? artifacts : "");
    buf_puts(&script, SAVE);
    if (child_capture(script.data, project->folder, &output))
        version = output.length ? xprintf("%s\n" SNAPSHOT_PIN "=%s", commit, text_trim(output.data))
                                : xstrdup(commit);
    else
        error_set(err, "cannot copy the uncommitted changes of %s to %s", source, home);
    buf_release(&output);
    buf_release(&script);
    free(home);
    free(source);
    return version;
}

bool snapshot_take(TargetSpec *spec, const Project *project, Error *err) {
    const TargetDefinition *definition = spec->definition;
    char *commit =
        definition && definition->build && !spec->version ? git_commit_of(project->folder, "HEAD") : NULL;
    bool ok = !commit || (spec->version = snapshot_version(project, commit, definition->artifacts, err));
    free(commit);
    return ok;
}
