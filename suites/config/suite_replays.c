#include "suites/config/suite_replays.h"

#include <sys/stat.h>

#include "common/git/git.h"
#include "common/util/alloc.h"
#include "common/util/path.h"
#include "common/util/text.h"
#include "suites/workload/replay_case.h"

/* A path in a suite is relative to the suite's own folder. The caller frees the result. */
static char *path_in_suite(const Suite *suite, const char *path) {
    const char *in_home = text_env("HOME") ? text_after(path, "~/") : NULL;
    char *folder = path_parent(suite->ini.origin),
         *joined = in_home ? path_join(text_env("HOME"), in_home) : path_join(folder, path);
    free(folder);
    return joined;
}

/* Git's copy has to be held in memory whole, so it is used only if the work tree's may differ. */
static bool may_differ(const char *path, const char *commit) {
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return true;
    char *folder = path_parent(path);
    bool same = git_lines(
        folder, GIT_WORDS("--literal-pathspecs", "diff", "--quiet", commit, "--", path_name(path)), NULL);
    free(folder);
    return !same;
}

static bool read_once(Suite *suite, const char *path, ReplayChoice choice, const char *commit,
                      const Replay **found, Error *err) {
    for (size_t i = 0; i < suite->replay_count; i++) {
        const Replay *known = *found = suite->replays[i];
        if (text_equal(known->path, path) && known->choice.most_requests == choice.most_requests &&
            known->choice.seed == choice.seed && known->choice.block_tokens == choice.block_tokens)
            return true;
    }
    Replay *replay = xcalloc(1, sizeof *replay);
    suite->replays = array_grow(suite->replays, suite->replay_count, sizeof(Replay *));
    *found = suite->replays[suite->replay_count++] = replay;
    Buf content = {0};
    bool is_committed = commit && may_differ(path, commit) && git_read_file(path, commit, &content);
    bool ok = replay_read(replay, path, is_committed ? &content : NULL, choice, err);
    buf_release(&content);
    return ok;
}

bool suite_read_replays(Suite *suite, ReplayKeys defaults, ReplayKeys given, const char *commit, Error *err) {
    bool ok = true;
    for (Case *spec = suite->cases; ok && spec < suite->cases + suite->case_count; spec++) {
        if (spec->workload != &REPLAY_WORKLOAD)
            continue;
        ReplayKeys *keys = &spec->work.replay;
        bool suite_names_file = keys->path && !given.path;
        *keys = replay_keys_overlay(replay_keys_overlay(defaults, *keys), given);
        if (!keys->path)
            return FAIL(err,
                        "the case %s needs a file of requests: give --replay FILE, or set the key replay",
                        spec->name);
        char *path = suite_names_file ? path_in_suite(suite, keys->path) : xstrdup(keys->path);
        const Replay *replay = NULL;
        ok = read_once(suite, path, replay_keys_choice(keys), commit, &replay, err) &&
             replay_case_bind(spec, replay, err);
        free(path);
    }
    return ok;
}
