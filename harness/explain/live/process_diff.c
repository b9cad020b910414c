#include "harness/explain/live/process_diff.h"

#include <string.h>
#include <unistd.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/string_table.h"
#include "common/util/text.h"
#include "harness/measure/timed_request.h"

enum { MOST_FUNCTIONS = 6, MOST_OF_A_KIND = 20 };
#define LEAST_GROWTH_PCT 2.0

typedef struct {
    Strings libraries, flags;
    StringTable functions;
    double *percentages; /* of the CPU time, for each function */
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

/* The report has lines such as "  12.34%  [.] name". A line with only an address has no symbol, and is
 * skipped. */
static void read_perf_report(char *report, ProcessInfo *info) {
    while (report) {
        char *line = strsep(&report, "\n"), *rest = NULL;
        double percentage = strtod(line, &rest);
        char *name = *rest == '%' ? strstr(rest, "] ") : NULL;
        if (!name)
            continue;
        name = text_trim(name + strlen("] "));
        if (text_after(name, "0x"))
            continue;
        char *gap = strstr(name, "  ");
        if (gap)
            *gap = '\0';
        size_t count = info->functions.texts.count, number = string_table_add(&info->functions, name);
        if (number == count)
            *PUSH(info->percentages, count) = percentage;
        else
            info->percentages[number] += percentage;
    }
}

static bool profile(RunningTarget *side, const Case *spec, double seconds, ProcessInfo *info, Error *err) {
    const ProcessTree *tree = &side->target->child.tree;
    char *data = path_in_machine_cache("perf.data");
    Buf command = {0}, report = {0};
    buf_puts(&command, "exec perf record --no-buildid --no-buildid-cache -q -e cpu-clock -F 997 -o ");
    shell_quote(&command, data);
    for (size_t i = 0; i < tree->count; i++)
        buf_printf(&command, "%s%d", i ? "," : " -p ", (int)tree->pids[i]);
    unlink(data);
    Child perf = {0};
    bool ok = true;
    /* perf exits at once if it is missing or not allowed. */
    bool perf_works = child_start(&perf, &(ChildSpec){command.data, .log_fd = -1}, err) &&
                      !child_ended(&perf, NS_PER_S / 2, NULL);
    for (int64_t until_ns = running_target_now_ns(side) + s_to_ns(seconds);
         perf_works && ok && running_target_now_ns(side) < until_ns;) {
        Result spare = {0};
        ok = timed_request_whole(side, spec,
                                 (Sample){.prompt = measure_context_reserve(side->measuring, spec)}, NULL,
                                 &spare, err);
        if (ok)
            sample_release(spare.samples);
        free(spare.samples);
    }
    child_ask_to_end(&perf);
    child_stop(&perf, 10 * NS_PER_S);
    buf_clear(&command);
    buf_puts(&command, "DEBUGINFOD_URLS= perf report --stdio -q --sort symbol -i ");
    shell_quote(&command, data);
    if (perf_works && child_capture(command.data, NULL, &report))
        read_perf_report(report.data, info);
    unlink(data);
    buf_release(&report);
    buf_release(&command);
    free(data);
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

static double percentage_of(const ProcessInfo *info, const char *name) {
    size_t number = string_table_find(&info->functions, name);
    return number == NOT_IN_TABLE ? 0 : info->percentages[number];
}

static double growth_of(const ProcessInfo *base, const ProcessInfo *head, size_t function) {
    return head->percentages[function] - percentage_of(base, head->functions.texts.items[function]);
}

static void add_grown_functions(Explanation *into, const ProcessInfo *base, ProcessInfo *head) {
    const Strings *names = &head->functions.texts;
    for (size_t shown = 0; shown < MOST_FUNCTIONS; shown++) {
        size_t best = 0;
        for (size_t i = 1; i < names->count; i++)
            if (growth_of(base, head, i) > growth_of(base, head, best))
                best = i;
        if (growth_of(base, head, best) < LEAST_GROWTH_PCT)
            break;
        char *before = xprintf("%.1f%%", percentage_of(base, names->items[best])),
             *after = xprintf("%.1f%%", head->percentages[best]);
        explanation_add_difference(into, "function", names->items[best], before, after);
        head->percentages[best] = 0; /* so that it is not chosen again */
        free(after);
        free(before);
    }
}

bool diff_processes(RunningTarget sides[2], const Case *spec, double seconds, Explanation *into, Error *err) {
    ProcessInfo infos[2] = {0};
    if (sides[BASE].target->detached || sides[HEAD].target->detached || sides[BASE].target->kind->one_shot ||
        sides[HEAD].target->kind->one_shot) {
        strings_add(
            &into->experiments,
            "Builds, libraries and functions: not compared, since a target's processes cannot be watched.");
        return true;
    }
    bool ok = true;
    running_target_stop(&sides[HEAD]);
    for (size_t side = BASE; ok && side <= HEAD; side++) {
        ok = running_target_start(&sides[side], err);
        running_target_thaw(&sides[side]);
        ok = ok && profile(&sides[side], spec, seconds, &infos[side], err);
        if (ok)
            read_build(&sides[side], &infos[side]);
        running_target_stop(&sides[side]);
    }
    add_one_sided(into, "build", &infos[BASE].flags, &infos[HEAD].flags);
    add_one_sided(into, "library", &infos[BASE].libraries, &infos[HEAD].libraries);
    if (infos[BASE].percentages && infos[HEAD].percentages)
        add_grown_functions(into, &infos[BASE], &infos[HEAD]);
    else
        strings_add(&into->experiments,
                    "Functions: not compared, since perf is missing, is not allowed, or found no symbols.");
    for (size_t side = BASE; side <= HEAD; side++) {
        strings_release(&infos[side].libraries);
        strings_release(&infos[side].flags);
        string_table_release(&infos[side].functions);
        free(infos[side].percentages);
    }
    return ok;
}
