/* `tokpace bisect-step`: judges one commit for `git bisect run`. */
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "harness/cli/commands.h"
#include "harness/job/compare_versions.h"

/* The exit statuses that `git bisect run` understands. Any other status under 128 would mean "bad". */
enum { GIT_GOOD = 0, GIT_BAD = 1, GIT_SKIP = 125, GIT_ABORT = 128 };

typedef struct {
    JobOptions job;
    const char *target;
} Options;

static const Option OWN[] = {
    {"target", "NAME", OPTION_TEXT, offsetof(Options, target), TARGET_HELP, 0, 0},
    {0},
};

static int judge_commit(Job *job, const TargetSpec *target, const char *good, Call *call) {
    Error *err = &call->error;
    const char *folder = job->project.folder;
    /* With --no-checkout, git leaves HEAD alone, and BISECT_HEAD names the commit to judge. */
    char *base = git_resolve(folder, good), *head = git_commit_of(folder, "BISECT_HEAD");
    head = head ? head : git_commit_of(folder, "HEAD");
    VersionPair pair = {.versions = {base, head},
                        .labels = {good, "HEAD"},
                        .cases = job->suite.cases,
                        .case_count = job->suite.case_count};
    BisectStep step;
    bool ok = (base && head) || FAIL(err, "unknown revision '%s'", base ? "HEAD" : good);
    ok = ok && job_open(job, err) && compare_versions(job, target, &pair, &step, err) &&
         step.outcome != STEP_BASE_BROKEN;
    free(head);
    free(base);
    if (!ok)
        return STATUS_ERROR;
    if (step.outcome == STEP_HEAD_BROKEN) {
        progress_notice(&PROGRESS_STDERR, "Skipping: %s", err->message);
        return GIT_SKIP;
    }
    report_run(job->format, &(RunReport){&job->run, job->store.path, NULL}, &call->output);
    if (verdict_is_regression(step.verdict))
        return GIT_BAD;
    return step.verdict == VERDICT_UNSURE ? GIT_SKIP : GIT_GOOD;
}

static int run(Call *call) {
    const Options *options = call->options;
    Job job;
    TargetSpecs target = {0};
    bool ok = job_read(&job, "bisect-step", RUN_COMPARISON, &options->job, "gate", &call->error) &&
              job_read_one_target(&job, options->target, &target, &call->error);
    int status = ok ? judge_commit(&job, target.items, call->operands.items[0], call) : STATUS_ERROR;
    target_specs_release(&target);
    job_release(&job);
    return status;
}

const Command BISECT_STEP_COMMAND = {
    .name = "bisect-step",
    .summary = "judge the current commit for 'git bisect run'",
    .operands = "GOOD",
    .min_operands = 1,
    .max_operands = 1,
    .description =
        "Compares the commit that git has checked out with GOOD. 'tokpace bisect' needs fewer measurements,\n"
        "and can recover from a wrong one.\n\n"
        "Exit status: 0 good, 1 bad, 125 skip (it does not build or run, or the verdict is unsure), and\n"
        "128 for any other error, which stops git.",
    .example = "  git bisect run tokpace bisect-step v1.2 --case tg128",
    .options = (const OptionGroup[]){{OWN, 0}, COMPARING_GROUPS(offsetof(Options, job)), {0}},
    .defaults = &(const Options){.job = JOB_DEFAULTS},
    .options_size = sizeof(Options),
    .run = run,
    .error_status = GIT_ABORT,
};
