/* A job's options, and the reading of the project, the suite and the thresholds that they name. It also adds
 * the guards to the suite, and writes options back as a command line. */
#include <inttypes.h>
#include <math.h>

#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "harness/job/job_steps.h"
#include "harness/job/shard.h"
#include "suites/config/suite_replays.h"
#include "suites/workload/long_context.h"
#include "suites/workload/replay_case.h"

const Option JOB_OPTIONS[] = {
    {"case", "NAME", OPTION_LIST, offsetof(JobOptions, cases),
     "only this case, such as pp512 or tg64@d4096; may be repeated", 0, 0},
    {"seed", "N", OPTION_INTEGER, offsetof(JobOptions, seed),
     "repeat an earlier run's prompts (default: fresh ones)", 0, 0x1p53},
    {"goal_ttft", "TIME", OPTION_SECONDS, offsetof(JobOptions, goal_ttft_s),
     "under load, the goal for the first token (1s)", 1e-6, 1e6},
    {"goal_gap", "TIME", OPTION_SECONDS, offsetof(JobOptions, goal_gap_s),
     "the same for the mean gap between tokens (100ms)", 1e-6, 1e6},
    REPORT_FORMAT_OPTION(JobOptions),
    {"kind", "openai|ollama", OPTION_CHOICE, offsetof(JobOptions, kind),
     "the kind of server at a URL (default: detected)", 0, 0},
    {"api", "chat|completions", OPTION_CHOICE, offsetof(JobOptions, api),
     "which endpoint of an openai server to use", 0, 0},
    {"require_gpu", NULL, OPTION_FLAG, offsetof(JobOptions, require_gpu),
     "fail if a target's work does not reach the GPU", 0, 0},
    {"dcgm", "URL", OPTION_TEXT, offsetof(JobOptions, dcgm),
     "read a remote server's GPU figures from this DCGM exporter", 0, 0},
    {"dcgm_period", "TIME", OPTION_SECONDS, offsetof(JobOptions, dcgm_period_s),
     "how often the DCGM exporter collects (30s)", 1e-3, 1e4},
    {"pin", "COMMAND", OPTION_TEXT, offsetof(JobOptions, pin),
     "run before a build, to pin a dependency to {rev}", 0, 0},
    {"config", "FILE", OPTION_TEXT, offsetof(JobOptions, config), "read this in place of " PROJECT_FILE, 0,
     0},
    {0},
};

/* Completes the thresholds of each case, and of the suite's defaults. The command line overrides the suite,
 * which overrides the project. --budget also sets the length of a timed endurance case. */
static bool apply_thresholds(Job *job, Error *err) {
    const Settings *given = &job->options->settings;
    Suite *suite = &job->suite;
    Thresholds asked;
    if (!thresholds_from_options(&asked, &given->thresholds, &given->floors, err))
        return false;
    for (size_t i = 0; i <= suite->case_count; i++) {
        Case *spec = i < suite->case_count ? &suite->cases[i] : &suite->defaults;
        spec->thresholds =
            thresholds_overlay(thresholds_overlay(job->project.thresholds, &spec->thresholds), &asked);
        for (Metric metric = 0; spec->is_guard && metric < METRIC_COUNT; metric++)
            if ((case_gate(spec) | spec->report) & ~OUTPUT_METRICS & METRIC_BIT(metric))
                thresholds_raise(&spec->thresholds, metric, GUARD_CASE_THRESHOLD_PCT);
        if (spec->endurance == ENDURANCE_TIMED && job->settings.budget_s > 0)
            spec->time_s = job->settings.budget_s;
    }
    if (job->run.kind != RUN_FIGURES)
        job->run.threshold_pct = thresholds_general_pct(&suite->defaults.thresholds);
    return true;
}

static void apply_goals(Job *job) {
    const JobOptions *given = job->options;
    for (Case *spec = job->suite.cases; spec < job->suite.cases + job->suite.case_count; spec++) {
        if (given->goal_ttft_s > 0)
            spec->load.goal_ttft_s = given->goal_ttft_s;
        if (given->goal_gap_s > 0)
            spec->load.goal_gap_s = given->goal_gap_s;
    }
}

/* Gives `err` its kind after a project or a suite did not load, and returns false. The file has an origin if
 * its text was read, and then the mistake is in that text. */
static bool fail_to_load(const Ini *file, Error *err) {
    if (file->origin)
        err->kind = ERROR_INVALID_CONFIG;
    return false;
}

/* A round that keeps a file's times may last hours, so the user is told before it begins. */
static bool read_replays(Job *job, Error *err) {
    const double long_round_s = 60;
    const JobOptions *options = job->options;
    if (!suite_read_replays(&job->suite, job->project.defaults.replay, options->settings.replay,
                            options->config_commit, err))
        return false;
    for (const Case *spec = job->suite.cases; spec < job->suite.cases + job->suite.case_count; spec++)
        if (spec->load.keeps_times && replay_case_round_s(spec) > long_round_s)
            progress_notice(
                &PROGRESS_STDERR,
                "Each round of %s lasts over %.0f minutes. --replay-speed or --replay-sample shortens it.",
                spec->name, floor(replay_case_round_s(spec) / 60));
    return true;
}

bool job_read(Job *job, const char *command, RunKind kind, const JobOptions *options,
              const char *default_suite, Error *err) {
    *job = (Job){.options = options, .machine_lock = -1, .cache_lock = -1};
    run_init(&job->run, command);
    job->run.kind = kind;
    job->run.threshold_pct = job->run.budget_s = NAN;
    if (!shard_read(job, err))
        return false;
    job->format = report_format(options->format, err);
    if (!job->format)
        return false;
    if (!project_load_at(&job->project, options->config, options->config_commit, err))
        return fail_to_load(&job->project.ini, err);
    job->settings = project_settings(&job->project, options->settings);
    const Settings *given = &options->settings;
    bool replays = project_replays(&job->project, given);
    const char *suite = project_suite(&job->project, given, default_suite);
    if (!suite_load_at(&job->suite, suite, job->project.suite_folder, options->config_commit, err))
        return fail_to_load(&job->suite.ini, err);
    if (replays)
        suite_add_replay(&job->suite);
    job->run.suite = xstrdup(job->suite.name);
    job->run.suite_text = xstrdup(job->suite.ini.text);
    Strings names = {0};
    for (size_t i = 0; i < options->cases.count; i++)
        strings_split(&names, options->cases.items[i], ",");
    bool ok = !options->cases.count ||
              ((names.count || FAIL(err, "--case needs a name")) && suite_select(&job->suite, &names, err));
    strings_release(&names);
    apply_goals(job);
    return ok && read_replays(job, err) && apply_thresholds(job, err) && job_check_profile_choice(job, err) &&
           (pairing_parse(job->settings.pairing, &job->pairing, err) || FAIL_IN(err, "--pairing"));
}

/* The case that needs the most memory. An endurance or guard case starts each target only once, which is too
 * few to compare memory, so it is chosen only if there is no other case. */
static Case *largest_case(const Suite *suite) {
    Case *largest = NULL;
    size_t most = 0;
    for (Case *spec = suite->cases; spec < suite->cases + suite->case_count; spec++) {
        /* The deeper cases of `long` are often skipped, so the first stands for them. */
        if (largest && long_context_depth(spec))
            continue;
        size_t size = spec->endurance || spec->is_guard ? 0
                                                        : (spec->prompt_tokens + spec->tokens + spec->depth) *
                                                              MAX(spec->load.concurrency, 1);
        if (!largest || size > most) {
            largest = spec;
            most = size;
        }
    }
    return largest;
}

void job_add_guards(Job *job, const TargetSpecs *targets) {
    Suite *suite = &job->suite;
    bool one_shot = false, has_endurance = false;
    for (size_t i = 0; i < targets->count; i++)
        one_shot |= targets->items[i].kind->one_shot;
    if (!one_shot)
        suite_add_endurance(suite);
    Case *largest = largest_case(suite), *last_without_load = largest;
    for (Case *spec = suite->cases; spec < suite->cases + suite->case_count; spec++) {
        has_endurance |= spec->endurance != ENDURANCE_NONE;
        if (!case_is_under_load(spec) && !spec->is_guard)
            last_without_load = spec;
        case_add_guards(spec, ENDURANCE_METRICS | METRIC_BIT(METRIC_BROKEN_PCT));
    }
    case_add_guards(largest, FOOTPRINT_METRICS);
    /* The check of log probabilities sends extra requests that are not timed. It goes with a late case, where
     * it delays no other verdict. */
    case_add_guards(last_without_load, METRIC_BIT(METRIC_KL_DIVERGENCE));
    if (has_endurance)
        job->no_endurance = NULL;
    else if (one_shot)
        job->no_endurance = "each request is a process of its own";
    else if (job->options->cases.count)
        job->no_endurance = "--case names no endurance case";
    else
        job->no_endurance = "the suite turns the endurance case off";
}

void job_drop_guard_cases(Job *job) {
    if (!job->options->cases.count)
        suite_drop_guard_cases(&job->suite);
}

static void add_replay_options(const ReplayKeys *keys, Buf *command) {
    shell_add_option(command, "replay", keys->path);
    if (keys->speed > 0)
        buf_printf(command, " --replay-speed %.15g", keys->speed);
    if (keys->sample)
        buf_printf(command, " --replay-sample %" PRId64, keys->sample);
    if (keys->seed)
        buf_printf(command, " --replay-seed %" PRId64, keys->seed);
    if (keys->block_tokens)
        buf_printf(command, " --replay-block-tokens %" PRId64, keys->block_tokens);
}

void job_add_options(const JobOptions *options, Buf *command) {
    shell_add_option(command, "suite", options->settings.suite);
    add_replay_options(&options->settings.replay, command);
    shell_add_option(command, "model", options->settings.model);
    shell_add_option(command, "config", options->config);
    shell_add_option(command, "pairing", options->settings.pairing);
    if (options->goal_ttft_s > 0)
        buf_printf(command, " --goal-ttft %gs", options->goal_ttft_s);
    if (options->goal_gap_s > 0)
        buf_printf(command, " --goal-gap %gs", options->goal_gap_s);
    for (size_t i = 0; i < options->settings.floors.count; i++)
        shell_add_option(command, "floor", options->settings.floors.items[i]);
    for (size_t i = 0; i < options->settings.thresholds.count; i++)
        shell_add_option(command, "threshold", options->settings.thresholds.items[i]);
}

void job_describe_cases(const Job *job, Buf *text) {
    for (const Case *spec = job->suite.cases; spec < job->suite.cases + job->suite.case_count; spec++)
        for (Metric metric = 0; metric < METRIC_COUNT; metric++)
            buf_printf(text, "\n%s %g %g", spec->name, thresholds_pct(&spec->thresholds, metric, 0),
                       thresholds_floor_pct(&spec->thresholds, metric, 1));
    /* A replay's name does not say which requests it sends. */
    for (const Case *spec = job->suite.cases; spec < job->suite.cases + job->suite.case_count; spec++)
        if (spec->replay)
            json_emit(text, case_params(spec));
}
