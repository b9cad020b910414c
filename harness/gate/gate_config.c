/* Reads a gate's configuration. It comes from the base's files, so that a change cannot loosen its
 * own gate. */
#include "ci/withhold.h"
#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/gate/gate_steps.h"
#include "harness/job/compare_versions.h"

/* What the command line leaves unset comes from the base's [gate]. */
static GateSettings overlay_settings(GateSettings given, const GateSettings *base) {
    return (GateSettings){.target = given.target ? given.target : base->target,
                          .comment = given.comment ? given.comment : base->comment,
                          .accept_label = given.accept_label ? given.accept_label : base->accept_label,
                          .accept_trailer =
                              given.accept_trailer ? given.accept_trailer : base->accept_trailer,
                          .paths = given.paths.count ? given.paths : base->paths,
                          .ignore = given.ignore.count ? given.ignore : base->ignore,
                          .fail_on_unsure = given.fail_on_unsure || base->fail_on_unsure,
                          .bisect = given.bisect || base->bisect};
}

/* Checks that the head's own suite and gate target load. This gate does not use them, but once the change is
 * merged every later gate does. If they were broken, those gates would all fail, even on the change that
 * mends them. */
static bool check_head_config(Gate *gate, const JobOptions *options, Error *err) {
    const Project *head = recipes_head_project(&gate->recipes);
    if (!head)
        return true;
    const char *name = project_suite(head, &options->settings, "gate");
    Suite suite = {0};
    TargetSpecs target = {0};
    bool ok = suite_load(&suite, name, head->suite_folder, err) &&
              target_specs_add_unversioned(&target, head->gate.target, head, err);
    if (ok && !text_equal(suite.ini.text, gate->job.suite.ini.text))
        strings_adopt(&gate->notes, xprintf("The suite %s differs from the base's, which was used.",
                                            path_name(suite.name)));
    target_specs_release(&target);
    suite_release(&suite);
    return ok;
}

bool gate_read_config(Gate *gate, const JobOptions *options, Error *err) {
    Job *job = &gate->job;
    bool ok = job_read(job, "gate", RUN_COMPARISON, options, "gate", err);
    /* If the base has no tokpace.ini, the head's was read. */
    bool from_base = job->project.commit != NULL;
    if (!ok && err->kind == ERROR_INVALID_CONFIG)
        return gate_blame(gate, from_base ? GATE_FAULT_BASE : GATE_FAULT_HEAD);
    if (!ok)
        return false;
    /* A change must not be able to turn on the trailer that accepts its own slowdown. */
    if (!from_base)
        job->project.gate.accept_trailer = NULL;
    bool target_was_given = gate->settings.target != NULL;
    gate->settings = overlay_settings(gate->settings, &job->project.gate);
    if (!job_read_one_target(job, gate->settings.target, &gate->target, err))
        return false;
    recipes_init(&gate->recipes, &job->project, gate->target.items, target_was_given);
    job->recipes = &gate->recipes;
    if (!recipes_read_head(&gate->recipes, &gate->notes, err) || !check_head_config(gate, options, err))
        return gate_blame(gate, GATE_FAULT_HEAD);
    return true;
}

/* Only the base's own tokpace.ini can grant a secret: by 'secrets' in [gate], or by the
 * target's 'key_env'. */
void gate_withhold_secrets(Gate *gate) {
    const Project *project = &gate->job.project;
    const TargetDefinition *definition = gate->target.items->definition;
    Strings granted = {0};
    if (project->commit) {
        strings_add_all(&granted, &project->gate.secrets);
        if (definition && definition->server.key_env)
            strings_add(&granted, definition->server.key_env);
    }
    withhold_secrets(&granted, &gate->withheld);
    strings_release(&granted);
}
