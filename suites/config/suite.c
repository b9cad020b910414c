#include "suites/config/suite.h"

#include <string.h>

#include "common/embedded/embedded.h"
#include "common/git/git.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "suites/workload/replay_case.h"
#include "suites/workload/work_keys.h"

/* The values of the keys in one section. */
typedef struct {
    Case spec;
    const char *description, *gate, *report;
    bool adds_endurance;
    Strings limits; /* `threshold` and `floor`, which are read from the section itself */
} Keys;

static const Option KEYS[] = {
    {"description", "TEXT", OPTION_PROSE, offsetof(Keys, description), "what it is for", 0, 0},
    {"time", "TIME", OPTION_SECONDS, offsetof(Keys, spec.time_s),
     "how long a run or a soak measures the case", 0, 1e6},
    {"min_samples", "N", OPTION_INTEGER, offsetof(Keys, spec.min_samples), "taken even past the time", 1,
     1e5},
    {"max_samples", "N", OPTION_INTEGER, offsetof(Keys, spec.max_samples), "ends the case early", 1, 1e5},
    {"warmup", "N", OPTION_INTEGER, offsetof(Keys, spec.warmup), "requests that are not counted", 0, 1000},
    {"requests", "N", OPTION_INTEGER, offsetof(Keys, spec.load.requests),
     "in one round under load, or in an endurance case", 1, 1e6},
    {"goal_ttft", "TIME", OPTION_SECONDS, offsetof(Keys, spec.load.goal_ttft_s),
     "the goal for the first token under load", 1e-6, 1e6},
    {"goal_gap", "TIME", OPTION_SECONDS, offsetof(Keys, spec.load.goal_gap_s),
     "the same for the mean gap between tokens", 1e-6, 1e6},
    {"gate", "METRICS", OPTION_TEXT, offsetof(Keys, gate), "the metrics that decide a comparison", 0, 0},
    {"report", "METRICS", OPTION_PROSE, offsetof(Keys, report), "those that it only shows", 0, 0},
    {"threshold", "PCT", OPTION_LIST, offsetof(Keys, limits), "the smallest slowdown that counts", 0, 0},
    {"floor", "SIZE", OPTION_LIST, offsetof(Keys, limits), "the same as an absolute size", 0, 0},
    {0},
};

static const Option SUITE_KEYS[] = {
    {"endurance", NULL, OPTION_FLAG, offsetof(Keys, adds_endurance),
     "whether a comparison adds an endurance case", 0, 0},
    {0},
};

#define USUAL_SOAK_S 600.0

/* What a case has where its suite sets nothing. */
static Case default_case(void) {
    MetricSet gpu_use = GPU_METRICS & ~METRIC_BIT(METRIC_VRAM_MB);
    return (Case){
        .sampling = SAMPLING_DEFAULTS,
        .gate = METRIC_BIT(METRIC_TTFT_MS) | METRIC_BIT(METRIC_GEN_TPS),
        .report = REQUEST_TIMINGS | METRIC_BIT(METRIC_TOTAL_TPS) | gpu_use | metrics_with(NEEDS_WORKLOAD),
        .load = {.goal_ttft_s = 1, .goal_gap_s = 0.1},
        .warmup = 1,
        .min_samples = 6,
        .max_samples = 30,
        .time_s = 10,
    };
}

static bool parse_metrics(const char *list, MetricSet *metrics, Error *err) {
    Strings names = {0};
    strings_split(&names, list, ", \t");
    bool ok = true;
    *metrics = 0;
    for (size_t i = 0; ok && i < names.count; i++) {
        Metric metric;
        ok = metric_parse_comparable(names.items[i], &metric, err);
        *metrics |= ok ? METRIC_BIT(metric) : 0;
    }
    strings_release(&names);
    return ok;
}

static bool parse_gate(const char *list, MetricSet *metrics, Error *err) {
    if (!parse_metrics(list, metrics, err))
        return false;
    return *metrics || FAIL(err, "gate names no metric");
}

static bool read_keys(const Ini *ini, const IniSection *section, Keys *keys, Error *err) {
    const OptionGroup groups[] = {{KEYS, 0},
                                  {SAMPLING_OPTIONS, offsetof(Keys, spec.sampling)},
                                  {WORK_KEYS, offsetof(Keys, spec.work)},
                                  {*section->name ? NULL : SUITE_KEYS, 0},
                                  {0}};
    Case *spec = &keys->spec;
    Thresholds own;
    bool ok = ini_apply(ini, section, groups, keys, err) && thresholds_from_section(&own, ini, section, err);
    strings_release(&keys->limits);
    if (!ok)
        return false;
    spec->thresholds = thresholds_overlay(spec->thresholds, &own);
    if (keys->gate && !parse_gate(keys->gate, &spec->gate, err))
        return FAIL_AT_LINE(err, ini, ini_line_of(section, "gate"));
    if (keys->report && !parse_metrics(keys->report, &spec->report, err))
        return FAIL_AT_LINE(err, ini, ini_line_of(section, "report"));
    if (spec->min_samples <= spec->max_samples)
        return true;
    /* If this section sets only one of the two limits, the other one, which it inherits, gives way. */
    bool sets_min = ini_line_of(section, "min_samples") != section->line;
    if (sets_min && ini_line_of(section, "max_samples") != section->line) {
        error_set(err, "min_samples is above max_samples");
        return FAIL_AT_LINE(err, ini, ini_line_of(section, "min_samples"));
    }
    spec->min_samples = spec->max_samples = sets_min ? spec->min_samples : spec->max_samples;
    return true;
}

static const Case *find_case(const Case *cases, size_t count, const char *name) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(cases[i].name, name) == 0)
            return &cases[i];
    return NULL;
}

/* Makes a case with this name and the suite's defaults. Those are meant for ordinary cases, so an endurance
 * case inherits neither their time, nor their number of requests, nor their ordinary metrics, nor the size of
 * a batch. */
static bool name_case(const Suite *suite, const char *name, Case *spec, Error *err) {
    *spec = suite->defaults;
    if (!case_set_name(spec, name, err))
        return false;
    if (spec->workload->gate && spec->gate == default_case().gate)
        spec->gate = spec->workload->gate;
    if (spec->endurance) {
        spec->gate &= ENDURANCE_METRICS | OUTPUT_METRICS;
        spec->report &= ENDURANCE_METRICS | OUTPUT_METRICS;
        spec->load.requests = 0;
        spec->time_s = USUAL_SOAK_S;
    }
    if (spec->endurance && spec->embeds) {
        spec->work = (WorkKeys){.inputs = 1, .message_tokens = 16};
        return case_apply_keys(spec, err);
    }
    return true;
}

/* Adds the case to the list, or the cases that it stands for. It clears `*is_new` if any was there already.
 */
static bool add_cases(Case **cases, size_t *count, const Case *spec, bool *is_new, Error *err) {
    Strings names = {0};
    if (spec->workload->expand)
        spec->workload->expand(spec, &names);
    const char *label = spec->name + strcspn(spec->name, ":");
    bool ok = true;
    for (size_t i = 0; ok && i < MAX(names.count, 1); i++) {
        Case each = *spec;
        if (names.count) {
            char *name = xprintf("%s%s", names.items[i], label);
            ok = case_set_name(&each, name, err);
            free(name);
        }
        if (find_case(*cases, *count, each.name))
            *is_new = false;
        else if (ok)
            *PUSH(*cases, *count) = each;
    }
    strings_release(&names);
    return ok;
}

/* A key under [suite] is for whichever cases take it, but one under a case must mean something to that case.
 */
static bool check_work_keys(const Ini *ini, const IniSection *section, const Case *spec, Error *err) {
    for (const Option *key = WORK_KEYS; key->name; key++) {
        size_t line = ini_line_of(section, key->name);
        if (line == section->line || case_takes_key(spec, key->name))
            continue;
        error_set(err, "the case %s does not take the key %s", spec->name, key->name);
        if (spec->workload->keys)
            error_append(err, "; it takes %s", spec->workload->keys);
        return FAIL_AT_LINE(err, ini, line);
    }
    return true;
}

static bool read_case(Suite *suite, const IniSection *section, const char *name, Error *err) {
    Keys keys = {0};
    if (!name_case(suite, name, &keys.spec, err))
        return FAIL_AT_LINE(err, &suite->ini, section->line);
    if (!read_keys(&suite->ini, section, &keys, err) ||
        !check_work_keys(&suite->ini, section, &keys.spec, err))
        return false;
    bool is_new = true;
    bool ok = case_apply_keys(&keys.spec, err) &&
              add_cases(&suite->cases, &suite->case_count, &keys.spec, &is_new, err) &&
              (is_new || FAIL(err, "the case %s is listed twice", keys.spec.name));
    return ok || FAIL_AT_LINE(err, &suite->ini, section->line);
}

static bool read_case_section(Suite *suite, const IniSection *section, Error *err) {
    Strings names = {0};
    bool ok = case_names_expand(section->name, &names, err) || FAIL_AT_LINE(err, &suite->ini, section->line);
    for (size_t i = 0; ok && i < names.count; i++)
        ok = read_case(suite, section, names.items[i], err);
    strings_release(&names);
    return ok;
}

static bool read_sections(Suite *suite, Error *err) {
    const Ini *ini = &suite->ini;
    const IniSection *end = ini->sections + ini->section_count;
    Keys keys = {.spec = default_case(), .description = "", .adds_endurance = true};
    for (const IniSection *section = ini->sections; section < end; section++) {
        if (text_same_name(section->kind, "case"))
            continue;
        if (!text_same_name(section->kind, "suite") || *section->name)
            return ini_refuse_section(ini, section, "suite|case NAME", err);
        if (!read_keys(ini, section, &keys, err))
            return false;
    }
    suite->defaults = keys.spec;
    suite->description = keys.description;
    suite->adds_endurance = keys.adds_endurance;
    for (const IniSection *section = ini->sections; section < end; section++)
        if (text_same_name(section->kind, "case") && !read_case_section(suite, section, err))
            return false;
    return suite->case_count || FAIL(err, "%s lists no case; add a line such as [case pp512]", ini->origin);
}

static void add_suite_name(Strings *names, const char *file) {
    char *name = xstrndup(file, strlen(file) - (text_ends_with(file, ".ini") ? strlen(".ini") : 0));
    if (text_ends_with(file, ".ini") && !strings_contain(names, name))
        strings_add(names, name);
    free(name);
}

#define BUILTIN_SUITES "suites/builtin/"

/* The text of the built-in suite in NAME.ini, or NULL. */
static const char *builtin_suite(const char *file) {
    char *path = xprintf(BUILTIN_SUITES "%s", file);
    const char *text = embedded_text(path);
    free(path);
    return text;
}

void suite_names(const char *folder, Strings *names) {
    for (const EmbeddedFile *file = EMBEDDED_FILES; file->path; file++)
        if (strncmp(file->path, BUILTIN_SUITES, strlen(BUILTIN_SUITES)) == 0)
            add_suite_name(names, file->path + strlen(BUILTIN_SUITES));
    Strings files = {0};
    if (folder)
        file_list(folder, &files);
    for (size_t i = 0; i < files.count; i++)
        add_suite_name(names, files.items[i]);
    strings_release(&files);
}

static bool is_committed(const char *path) {
    Buf text = {0};
    bool found = git_read_file(path, "HEAD", &text);
    buf_release(&text);
    return found;
}

bool suite_load(Suite *suite, const char *name, const char *folder, Error *err) {
    return suite_load_at(suite, name, folder, NULL, err);
}

/* The name of the suite that `name` matches in any letter case, or else `name` itself. The caller frees it.
 */
static char *own_spelling(const char *name, const char *folder) {
    Strings known = {0};
    suite_names(folder, &known);
    bool exact = strings_contain(&known, name) || file_exists(name);
    size_t i = 0;
    while (i < known.count && (exact || !text_same_name(known.items[i], name)))
        i++;
    char *spelling = xstrdup(i < known.count ? known.items[i] : name);
    strings_release(&known);
    return spelling;
}

bool suite_load_at(Suite *suite, const char *name, const char *folder, const char *commit, Error *err) {
    *suite = (Suite){.name = own_spelling(name, folder)};
    name = suite->name;
    char *file = xprintf("%s.ini", name), *own = folder ? path_join(folder, file) : NULL;
    bool ok = (!own || ini_read_at(&suite->ini, own, commit, err)) &&
              (suite->ini.origin || builtin_suite(file) || ini_read_at(&suite->ini, name, commit, err));
    if (!ok || suite->ini.origin) {
        /* The suite has been read from the commit, or that has failed. */
    } else if (own && file_exists(own) && !(commit && builtin_suite(file) && is_committed(own))) {
        ok = ini_read(&suite->ini, own, err);
    } else if (builtin_suite(file)) {
        ok = ini_parse(&suite->ini, file, builtin_suite(file), err);
    } else if (file_exists(name) || strpbrk(name, "/.")) {
        ok = ini_read(&suite->ini, name, err);
    } else {
        Strings known = {0};
        suite_names(folder, &known);
        text_unknown(err, "suite", name, &known);
        ok = false;
    }
    free(own);
    free(file);
    return ok && read_sections(suite, err);
}

/* No built-in suite sets a key that is text, so nothing here points into the suite that `from` belongs to. */
static void borrow(Case *spec, const Case *from) {
    spec->sampling = from->sampling;
    spec->gate = from->gate;
    if (!from->feature)
        return;
    spec->work = from->work;
    spec->prompt_tokens = from->prompt_tokens;
    spec->tokens = from->tokens;
    spec->depth = from->depth;
    spec->load.requests = from->load.requests;
    spec->thresholds = thresholds_overlay(from->thresholds, &spec->thresholds);
}

/* Gives `spec` the settings of the built-in case with its name. */
static bool borrow_label(const Suite *suite, Case *spec, Error *err) {
    Strings names = {0}, known = {0};
    suite_names(NULL, &names);
    for (size_t i = 0; i < suite->case_count; i++)
        strings_add(&known, suite->cases[i].name);
    bool found = false;
    for (size_t i = 0; !found && i < names.count; i++) {
        Suite other;
        suite_load(&other, names.items[i], NULL, err);
        for (const Case *each = other.cases; each < other.cases + other.case_count; each++)
            if (text_equal(each->name, spec->name)) {
                borrow(spec, each);
                found = true;
            } else if (strchr(each->name, ':') && !strings_contain(&known, each->name)) {
                strings_add(&known, each->name);
            }
        suite_release(&other);
    }
    if (!found)
        text_unknown(err, "labelled case", spec->name, &known);
    strings_release(&known);
    strings_release(&names);
    return found;
}

/* Improves the error for an invalid name, since people often type only a label, such as "top-p". */
static bool suggest_labelled(const Suite *suite, const char *name, Error *err) {
    Strings labels = {0};
    for (size_t i = 0; i < suite->case_count; i++) {
        const char *colon = strchr(suite->cases[i].name, ':');
        strings_add(&labels, colon ? colon + 1 : suite->cases[i].name);
    }
    const char *nearest = text_nearest(name, &labels);
    for (size_t i = 0; i < labels.count; i++)
        if (labels.items[i] == nearest && strchr(suite->cases[i].name, ':'))
            error_set(err, "'%.100s' is not a case name; did you mean '%s'?", name, suite->cases[i].name);
    strings_release(&labels);
    return false;
}

/* The case that the suite lists under this name, or else one with the suite's defaults. */
static bool case_named(const Suite *suite, const char *name, Case *spec, Error *err) {
    if (!name_case(suite, name, spec, err))
        return suggest_labelled(suite, name, err);
    const Case *listed = find_case(suite->cases, suite->case_count, spec->name);
    if (listed)
        *spec = *listed;
    else if (strchr(spec->name, ':') && !spec->endurance)
        return borrow_label(suite, spec, err) || spec->is_guard;
    return true;
}

bool suite_select(Suite *suite, const Strings *names, Error *err) {
    Case *chosen = NULL;
    size_t count = 0;
    bool ok = true;
    Strings expanded = {0};
    for (size_t i = 0; ok && i < names->count; i++)
        ok = case_names_expand(names->items[i], &expanded, err);
    for (size_t i = 0; ok && i < expanded.count; i++) {
        Case spec;
        bool is_new = true;
        ok = case_named(suite, expanded.items[i], &spec, err) &&
             add_cases(&chosen, &count, &spec, &is_new, err);
    }
    strings_release(&expanded);
    free(suite->cases);
    suite->cases = chosen;
    suite->case_count = count;
    suite->adds_endurance = false;
    return ok;
}

void suite_drop_guard_cases(Suite *suite) {
    size_t kept = 0;
    for (size_t i = 0; i < suite->case_count; i++)
        if (!suite->cases[i].is_guard)
            suite->cases[kept++] = suite->cases[i];
    if (kept)
        suite->case_count = kept;
}

bool suite_only_embeds(const Suite *suite) {
    for (size_t i = 0; i < suite->case_count; i++)
        if (!suite->cases[i].embeds)
            return false;
    return suite->case_count > 0;
}

void suite_add_endurance(Suite *suite) {
    for (size_t i = 0; i < suite->case_count; i++)
        if (suite->cases[i].endurance)
            return;
    if (!suite->adds_endurance)
        return;
    const char *name = suite_only_embeds(suite) ? "embeddings:endurance" : USUAL_ENDURANCE_CASE;
    name_case(suite, name, PUSH(suite->cases, suite->case_count), &(Error){0});
}

void suite_add_replay(Suite *suite) {
    for (size_t i = 0; i < suite->case_count; i++)
        if (suite->cases[i].workload == &REPLAY_WORKLOAD)
            return;
    name_case(suite, "replay", PUSH(suite->cases, suite->case_count), &(Error){0});
}

void suite_release(Suite *suite) {
    for (size_t i = 0; i < suite->replay_count; i++) {
        replay_release(suite->replays[i]);
        free(suite->replays[i]);
    }
    free(suite->replays);
    ini_release(&suite->ini);
    free(suite->name);
    free(suite->cases);
    *suite = (Suite){0};
}
