#include "harness/versions/snapshot.h"

#include "common/base/alloc.h"
#include "common/base/git.h"
#include "common/base/hash.h"
#include "harness/versions/script.h"

/* An earlier build that git does not ignore must not pass for this one's work, so `new` leaves out the
 * artifacts, and their folders if nothing in those is tracked. */
static const char FUNCTIONS[] =
    "export GIT_OPTIONAL_LOCKS=0\n"
    "changes() { git -C \"$1\" diff-index -p --binary --no-ext-diff --ignore-submodules HEAD --; }\n"
    "new() (cd \"$1\" && set -f && set -- ':!*.o' ':!*CMakeCache.txt' ':!*.tokpace/*' && for one in "
    "$artifacts; do\n"
    "    case $one in /* | ../*) continue ;; esac; one=${one#./}\n"
    "    [ -n \"$(git ls-files -- \"$prefix${one%%/*}\")\" ] || one=${one%%/*}\n"
    "    set -- \"$@\" \":!$prefix$one\"\n"
    "  done && git ls-files -oz --exclude-standard -- . \"$@\")\n"
    "inner() { git -C \"$1\" -c core.quotePath=false ls-files -s | sed -n 's/^160000 [0-9a-f]* 0.//p' |\n"
    "  while read -r path; do [ ! -e \"$1/$path/.git\" ] || printf '%s\\n' \"$path\"; done; }\n"
    "state() (changes \"$1\"; new \"$1\" | (cd \"$1\" && xargs -0r cksum --) 2>&1\n"
    "  inner \"$1\" | while read -r path; do\n"
    "    at=$(git -C \"$1/$path\" rev-parse HEAD)\n"
    "    [ \"$at\" = \"$(git -C \"$1\" rev-parse \"HEAD:$path\")\" ] || echo \"$at\"\n"
    "    artifacts= state \"$1/$path\"\n"
    "  done)\n"
    /* They are staged, so that the next checkout removes them. */
    "overlay() (if [ -n \"$(changes \"$1\" | head -c 1)\" ]; then changes \"$1\" | git apply --index "
    "--whitespace=nowarn || exit; fi\n"
    "  new \"$1\" | tar -C \"$1\" --null --no-recursion -T - -cf - | tar -xmf - || exit\n"
    "  new \"$1\" | git update-index --add -z --stdin\n"
    "  inner \"$1\" | while read -r path; do\n"
    "    [ -e \"$path/.git\" ] || git init -q \"./$path\"\n"
    "    (cd \"./$path\" && take \"$1/$path\" \"$(git -C \"$1/$path\" rev-parse HEAD)\" && artifacts= "
    "overlay \"$1/$path\") </dev/null || exit\n"
    "  done)\n";

static void add_functions(Buf *script, const char *artifacts) {
    script_set(script, "artifacts", artifacts ? artifacts : "");
    buf_puts(script, FUNCTIONS);
}

void snapshot_add_overlay(Buf *script, const char *artifacts) {
    add_functions(script, artifacts);
    buf_puts(script, "overlay \"$source\" || exit 1\n");
}

void snapshot_take(TargetSpec *spec, const Project *project) {
    const TargetDefinition *definition = spec->definition;
    char *commit =
        definition && definition->build && !spec->version ? git_commit_of(project->folder, "HEAD") : NULL;
    if (!commit)
        return;
    Buf script = {0}, state = {0};
    buf_puts(&script, GIT_ISOLATION "prefix=$(git rev-parse --show-prefix)\n");
    add_functions(&script, definition->artifacts);
    buf_puts(&script, "state \"$(git rev-parse --show-toplevel)\"\n");
    child_capture(script.data, project->folder, &state);
    spec->version = state.length
                        ? xprintf("%s\n" SNAPSHOT_PIN "=%s", commit, hash_bytes(state.data, state.length).hex)
                        : xstrdup(commit);
    buf_release(&state);
    buf_release(&script);
    free(commit);
}
