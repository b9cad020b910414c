/* `tokpace compare`: measures two targets in turns, and gives a verdict. */
#include <stdlib.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/cli/compare_unpaired.h"
#include "harness/job/job.h"
#include "harness/job/shard.h"

static const Option OWN[] = {
    {"html", "FILE", OPTION_TEXT, offsetof(JobOptions, html),
     "also write the comparison as a page, with charts", 0, 0},
    {0},
};

/* A comparison may take an hour, so a page that could not be written is refused before it. */
static bool check_html(const char *path, Error *err) {
    NewFile file;
    if (!path)
        return true;
    if (!*path || text_equal(path, "-") || file_is_folder(path))
        return FAIL(err, "--html needs the name of a file, and not '%s'", path);
    if (!file_make_parent(path, err) || !new_file_open(&file, path, err))
        return false;
    new_file_discard(&file);
    return true;
}

/* Chooses the head when only the base is given. NAME@REV is compared with NAME in the work tree, and anything
 * else with the project's first target. */
static bool add_default_head(Job *job, const char *base, Error *err) {
    const TargetSpec *spec = job->specs.items;
    size_t name = strlen(spec->name);
    bool named = spec->version && text_after(base, spec->name) && strchr(",@", base[name]);
    char *head = named ? target_spec_unversioned_label(spec) : NULL;
    bool ok = target_specs_add(&job->specs, head, &job->project, err);
    free(head);
    return ok;
}

static bool read_targets(Job *job, const Strings *operands, Error *err) {
    for (size_t i = 0; i < operands->count; i++)
        if (!target_specs_add(&job->specs, operands->items[i], &job->project, err))
            return false;
    if (job->specs.count == 1 && !add_default_head(job, operands->items[0], err))
        return false;
    if (job->specs.count != 2)
        return FAIL(err, "compare takes two targets, and these sweep to %zu", job->specs.count);
    job_add_guards(job, &job->specs);
    return true;
}

static void note_models(Run *run) {
    const TargetInfo *base = &run->targets[BASE], *head = &run->targets[HEAD];
    if (base->model_hash && head->model_hash && !text_equal(base->model_hash, head->model_hash))
        run_add_finding(run, "models-differ",
                        "If that is not what you meant to compare, give both one with --model.",
                        "base runs %s, and head runs %s", base->model, head->model);
}

static int run(Call *call) {
    Error *err = &call->error;
    int status = STATUS_ERROR;
    if (!check_html(((const JobOptions *)call->options)->html, err) || compare_unpaired(call, &status))
        return status;
    Job job;
    bool ok = job_read(&job, "compare", RUN_COMPARISON, call->options, "gate", err) &&
              read_targets(&job, &call->operands, err) && job_prepare(&job, err);
    if (ok)
        note_models(&job.run);
    ok = ok && job_compare(&job, job.suite.cases, job.suite.case_count, (ComparisonPolicy){0}, err);
    if (ok)
        job_profile(&job, (ProfileRequest){.scope = PROFILE_SLOWER});
    return job_finish(&job, ok, call);
}

const Command COMPARE_COMMAND = {
    .name = "compare",
    .summary = "say whether one target is slower than another",
    .operands = "BASE [HEAD]",
    .min_operands = 1,
    .max_operands = 2,
    .description =
        "Sends the same requests to both targets in turns, for each case of a suite ('gate' by default).\n"
        "A case ends when each metric that it checks has a verdict, or when its --budget is spent.\n"
        "The comparison also checks memory, load time, the first request and the output, and then stalls,\n"
        "ageing and leaks over several hundred requests to one process of each target.\n"
        "After a slowdown it profiles both, and names the functions that surely grew.\n\n"
        "Targets are written as for 'run'.\n"
        "HEAD defaults to the work tree: 'compare main' compares your changes with that branch.\n\n"
        "Two files that 'import' reads, or two stored runs (run:ID), are compared without\n"
        "measuring. They were not measured in turns, so only a large difference gets a verdict.\n\n"
        "Exit status: 0 same or faster, 1 slower or broken, 2 error, 3 unsure.",
    .example = "  tokpace compare engine,threads=2 engine,threads=1 --budget 30s",
    .options = (const OptionGroup[]){COMPARING_GROUPS(0), {OWN, 0}, {SHARD_OPTIONS, 0}, {0}},
    .defaults = &(const JobOptions)JOB_DEFAULTS,
    .options_size = sizeof(JobOptions),
    .run = run,
};
