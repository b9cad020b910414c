#include "harness/explain/live/inspect.h"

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
    double *shares;
} Inside;

/* A program that has debug information records its compiler's flags, and any names its compiler. */
static void read_code(const RunningTarget *side, Inside *inside) {
    const char *build = side->measuring->run->targets[side->target_index].build;
    strings_split(&inside->flags, build ? build : "", " \t\n");
    Strings paths = {0};
    process_tree_code(&side->target->child.tree, &paths);
    Buf command = {0}, found = {0};
    buf_puts(&command, "LC_ALL=C grep -ahoE 'GNU C[+0-9]* [0-9.]+( -[ -~]+)|(GCC: [(]|clang version |rustc "
                       "version )[ -~]+' /dev/null");
    for (size_t i = 0; i < paths.count; i++) {
        bool library = strstr(path_name(paths.items[i]), ".so") != NULL;
        if (library)
            strings_add(&inside->libraries, path_name(paths.items[i]));
        if (!library || strstr(paths.items[i], "ggml-cpu"))
            shell_add_word(&command, paths.items[i]);
    }
    buf_puts(&command, " | sort -u | sed '/^GNU C/{s/^[^-]*//; s/ /\\n/g;}' | sort -u");
    child_capture(command.data, NULL, &found);
    strings_split(&inside->flags, buf_text(&found), "\n");
    buf_release(&found);
    buf_release(&command);
    strings_release(&paths);
}

/* Lines such as "  12.34%  [.] name". One with no symbol has only an address. */
static void read_shares(char *report, Inside *inside) {
    for (char *line; (line = strsep(&report, "\n"));) {
        char *rest = NULL;
        double share = strtod(line, &rest);
        char *name = *rest == '%' ? strstr(rest, "] ") : NULL;
        if (!name || text_after(name = text_trim(name + 2), "0x"))
            continue;
        char *gap = strstr(name, "  ");
        if (gap)
            *gap = '\0';
        size_t count = inside->functions.texts.count, number = string_table_add(&inside->functions, name);
        *(number == count ? PUSH(inside->shares, count) : &inside->shares[number]) += share;
    }
}

static bool sample_functions(RunningTarget *side, const Case *spec, double seconds, Inside *inside,
                             Error *err) {
    const ProcessTree *tree = &side->target->child.tree;
    char *data = path_in_machine_cache("perf.data");
    Buf command = {0}, report = {0};
    buf_puts(&command, "exec perf record --no-buildid --no-buildid-cache -q -e cpu-clock -F 997 -o ");
    shell_quote(&command, data);
    for (size_t i = 0; i < tree->count; i++)
        buf_printf(&command, "%s%d", i ? "," : " -p ", (int)tree->pids[i]);
    unlink(data);
    Child perf = {0};
    bool ok = true, works = child_start(&perf, &(ChildSpec){command.data, .log_fd = -1}, err) &&
                            !child_ended(&perf, NS_PER_S / 2, NULL);
    for (int64_t until_ns = running_target_now_ns(side) + s_to_ns(seconds);
         works && ok && running_target_now_ns(side) < until_ns;) {
        Result spare = {0};
        if ((ok = timed_request_whole(side, spec,
                                      (Sample){.prompt = measure_context_reserve(side->measuring, spec)},
                                      NULL, &spare, err)))
            sample_release(spare.samples);
        free(spare.samples);
    }
    child_ask_to_end(&perf);
    child_stop(&perf, 10 * NS_PER_S);
    buf_clear(&command);
    buf_puts(&command, "DEBUGINFOD_URLS= perf report --stdio -q --sort symbol -i ");
    shell_quote(&command, data);
    if (works && child_capture(command.data, NULL, &report))
        read_shares(report.data, inside);
    unlink(data);
    buf_release(&report);
    buf_release(&command);
    free(data);
    return ok;
}

static void add_unshared(Explanation *into, const char *kind, const Strings *base, const Strings *head) {
    for (size_t side = BASE, count = 0; side <= HEAD; side++, count = 0) {
        const Strings *own = side == BASE ? base : head, *other = side == BASE ? head : base;
        for (size_t i = 0; i < own->count; i++)
            if (!strings_contain(other, own->items[i]) &&
                !strings_contain(&(Strings){own->items, i}, own->items[i]) && count++ < MOST_OF_A_KIND)
                explanation_add_difference(into, kind, own->items[i], side == BASE ? "yes" : NULL,
                                           side == HEAD ? "yes" : NULL);
    }
}

static double share_of(const Inside *inside, const char *name) {
    size_t number = string_table_find(&inside->functions, name);
    return number == NOT_IN_TABLE ? 0 : inside->shares[number];
}

static void add_grown_functions(Explanation *into, const Inside *base, Inside *head) {
    const Strings *names = &head->functions.texts;
    for (size_t shown = 0; shown < MOST_FUNCTIONS; shown++) {
        size_t best = 0;
        for (size_t i = 1; i < names->count; i++)
            best = head->shares[i] - share_of(base, names->items[i]) >
                           head->shares[best] - share_of(base, names->items[best])
                       ? i
                       : best;
        if (head->shares[best] - share_of(base, names->items[best]) < LEAST_GROWTH_PCT)
            break;
        char *before = xprintf("%.1f%%", share_of(base, names->items[best])),
             *after = xprintf("%.1f%%", head->shares[best]);
        explanation_add_difference(into, "function", names->items[best], before, after);
        head->shares[best] = 0;
        free(after);
        free(before);
    }
}

bool inspect_pair(RunningTarget sides[2], const Case *spec, double seconds, Explanation *into, Error *err) {
    Inside insides[2] = {0};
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
        ok = ok && sample_functions(&sides[side], spec, seconds, &insides[side], err);
        if (ok)
            read_code(&sides[side], &insides[side]);
        running_target_stop(&sides[side]);
    }
    add_unshared(into, "build", &insides[BASE].flags, &insides[HEAD].flags);
    add_unshared(into, "library", &insides[BASE].libraries, &insides[HEAD].libraries);
    if (insides[BASE].shares && insides[HEAD].shares)
        add_grown_functions(into, &insides[BASE], &insides[HEAD]);
    else
        strings_add(&into->experiments,
                    "Functions: not compared, since perf is missing, is not allowed, or found no symbols.");
    for (size_t side = BASE; side <= HEAD; side++) {
        strings_release(&insides[side].libraries);
        strings_release(&insides[side].flags);
        string_table_release(&insides[side].functions);
        free(insides[side].shares);
    }
    return ok;
}
