#include "harness/explain/live/process_diff.h"

#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/measure/timed_request.h"

enum { MOST_OF_A_KIND = 20 };

typedef struct {
    Strings libraries, flags;
} ProcessInfo;

/* Every binary names its compiler, and one with debug information also records the compiler's flags. */
static void read_build(const RunningTarget *side, ProcessInfo *info) {
    const char *build = side->measuring->run->targets[side->target_index].build;
    strings_split(&info->flags, build ? build : "", " \t\n");
    Strings paths = {0};
    process_tree_code(&side->target->child.tree, &paths);
    Buf command = {0}, found = {0};
    buf_puts(&command, "LC_ALL=C grep -ahoE 'GNU C[+0-9]* [0-9.]+( -[ -~]+)|(GCC: [(]|clang version |rustc "
                       "version )[ -~]+' /dev/null");
    for (size_t i = 0; i < paths.count; i++) {
        bool library = strstr(path_name(paths.items[i]), ".so") != NULL;
        if (library)
            strings_add(&info->libraries, path_name(paths.items[i]));
        if (!library || strstr(paths.items[i], "ggml-cpu"))
            shell_add_word(&command, paths.items[i]);
    }
    buf_puts(&command, " | sort -u | sed '/^GNU C/{s/^[^-]*//; s/ /\\n/g;}' | sort -u");
    child_capture(command.data, NULL, &found);
    strings_split(&info->flags, buf_text(&found), "\n");
    buf_release(&found);
    buf_release(&command);
    strings_release(&paths);
}

/* An engine may load its libraries, or start its workers, only for its first request. */
static bool serve_once(RunningTarget *side, const Case *measured, Error *err) {
    Case spec = case_for_rewarming(measured);
    Result spare = {0};
    Sample sample = {.warmup = true, .prompt = measure_context_reserve(side->measuring, &spec)};
    bool ok = timed_request_whole(side, &spec, sample, NULL, &spare, err);
    if (ok)
        sample_release(spare.samples);
    free(spare.samples);
    return ok;
}

/* Adds the items that `side` has and the other side lacks, each once. */
static void add_only_on(Explanation *into, const char *kind, size_t side, const Strings *own,
                        const Strings *other) {
    Strings added = {0};
    for (size_t i = 0; i < own->count && added.count < MOST_OF_A_KIND; i++) {
        if (strings_contain(other, own->items[i]) || strings_contain(&added, own->items[i]))
            continue;
        strings_add(&added, own->items[i]);
        explanation_add_difference(into, kind, own->items[i], side == BASE ? "yes" : NULL,
                                   side == HEAD ? "yes" : NULL);
    }
    strings_release(&added);
}

static void add_one_sided(Explanation *into, const char *kind, const Strings *base, const Strings *head) {
    add_only_on(into, kind, BASE, base, head);
    add_only_on(into, kind, HEAD, head, base);
}

bool diff_processes(RunningTarget sides[2], const Case *spec, Explanation *into, Error *err) {
    ProcessInfo infos[2] = {0};
    if (sides[BASE].target->detached || sides[HEAD].target->detached || sides[BASE].target->kind->one_shot ||
        sides[HEAD].target->kind->one_shot) {
        strings_add(&into->experiments,
                    "Builds and libraries: not compared, since a target's processes cannot be watched.");
        return true;
    }
    bool ok = true;
    running_target_stop(&sides[HEAD]);
    for (size_t side = BASE; ok && side <= HEAD; side++) {
        ok = running_target_start(&sides[side], err);
        running_target_thaw(&sides[side]);
        ok = ok && serve_once(&sides[side], spec, err);
        if (ok)
            read_build(&sides[side], &infos[side]);
        running_target_stop(&sides[side]);
    }
    add_one_sided(into, "build", &infos[BASE].flags, &infos[HEAD].flags);
    add_one_sided(into, "library", &infos[BASE].libraries, &infos[HEAD].libraries);
    for (size_t side = BASE; side <= HEAD; side++) {
        strings_release(&infos[side].libraries);
        strings_release(&infos[side].flags);
    }
    return ok;
}
