/* Writes a gate's result as JSON: the report of its comparison, with the member "gate" added.
 * results/gate/result.c reads the same members. */
#include <string.h>

#include "common/os/interrupt.h"
#include "common/util/alloc.h"
#include "common/util/secrets.h"
#include "common/util/text.h"
#include "harness/gate/gate_steps.h"

/* The commands that repeat this gate on another machine, one on each line. The caller frees them. */
static char *reproducing_commands(const Gate *gate) {
    const JobOptions *options = gate->job.options;
    Buf command = {0};
    if (!gate->change.uncommitted)
        buf_printf(&command, "git fetch origin %s && git checkout --detach FETCH_HEAD\n", gate->change.head);
    buf_printf(&command, "tokpace gate --base %s", gate->change.base);
    if (gate->recipes.named)
        shell_add_option(&command, "target", gate->settings.target);
    if (gate->settings.fail_on_unsure)
        buf_puts(&command, " --fail-on-unsure");
    for (size_t i = 0; i < options->cases.count; i++)
        shell_add_option(&command, "case", options->cases.items[i]);
    job_add_options(options, &command);
    if (options->settings.budget_s > 0)
        buf_printf(&command, " --budget %g", options->settings.budget_s);
    return buf_take(&command);
}

/* Tells an author who tried to accept a slowdown why that had no effect. */
static void note_unused_acceptance(Gate *gate) {
    if (gate->verdict == VERDICT_BROKEN && gate->acceptance)
        strings_add(&gate->notes, "A slowdown can be accepted, and broken output cannot.");
    if (gate->verdict != VERDICT_SLOWER)
        return;
    if (!gate->acceptance && change_has_ignored_trailer(&gate->change, &gate->settings))
        strings_add(&gate->notes, "A commit's Accept-Slowdown trailer does not count, unless the base's "
                                  "[gate] has 'accept_trailer = Accept-Slowdown'.");
    else if (gate->change.lacks_commits && gate->settings.accept_trailer)
        strings_add(&gate->notes,
                    "This shallow clone lacks some of the change's commits, and so their trailers.");
}

/* A side may have failed because it needed one of the withheld variables. */
static void note_withheld_variables(Gate *gate) {
    if (gate->fault == GATE_FAULT_NONE || !gate->withheld.count)
        return;
    char *names = strings_join(&gate->withheld, ", ");
    strings_adopt(&gate->notes, xprintf("These variables were kept from the builds and the engines, and "
                                        "'secrets' in the base's [gate] grants one: %s.",
                                        names));
    free(names);
}

static cJSON *details_json(const Gate *gate, const Ci *ci) {
    bool accepted = gate->verdict == VERDICT_SLOWER && gate->acceptance;
    char *comment = xstrdup(gate->settings.comment ? gate->settings.comment : "failure");
    text_lower(comment);
    char *commands = gate->change.base && !gate->skip_reason ? reproducing_commands(gate) : NULL;
    cJSON *details = cJSON_CreateObject();
    json_add_text(details, "base", gate->change.base);
    json_add_text(details, "head", gate->change.head);
    json_add_text(details, "change", ci->head);
    cJSON_AddItemToObject(details, "number",
                          ci->number ? cJSON_CreateNumber((double)ci->number) : cJSON_CreateNull());
    json_add_text(details, "fault", gate_fault_name(gate->fault));
    json_add_text(details, "skipped", gate->skip_reason);
    cJSON_AddItemToObject(details, "accepted",
                          accepted ? cJSON_Duplicate(gate->acceptance, true) : cJSON_CreateNull());
    json_add_text(details, "accept_label", accepting_label(&gate->settings));
    json_add_text(details, "accept_trailer", accepting_trailer(&gate->settings));
    cJSON_AddBoolToObject(details, "fail_on_unsure", gate->settings.fail_on_unsure);
    json_add_text(details, "comment", comment);
    json_add_text(details, "reproduce", commands);
    cJSON_AddItemToObject(details, "changed_keys", recipes_changed_keys(&gate->recipes));
    json_add_texts(details, "withheld", &gate->withheld);
    json_add_texts(details, "notes", &gate->notes);
    free(commands);
    free(comment);
    return details;
}

/* Hides secrets in every string, since a commit message or a build's log may hold one. A commit's id must
 * stay readable, though a variable that looks secret, such as a cache's key, may have it as its value. Text
 * that a person wrote ("reason" and "subject") gets no such exception. */
static void hide_secrets(cJSON *item) { /* NOLINT(misc-no-recursion): a result is a few levels deep. */
    for (cJSON *member = item->child; member; member = member->next)
        hide_secrets(member);
    const char *text = cJSON_GetStringValue(item);
    bool written_by_person = text_equal(item->string, "reason") || text_equal(item->string, "subject");
    if (!text || (ci_commit(text) && !written_by_person))
        return;
    Buf hidden = {0};
    secrets_hide_values(&hidden, text, strlen(text));
    cJSON_SetValuestring(item, buf_text(&hidden));
    buf_release(&hidden);
}

/* Stands for the report if nothing was compared. A change that the path filters leave out cannot
 * be slower. */
static cJSON *empty_report(const Gate *gate, const char *failure) {
    cJSON *report = cJSON_CreateObject();
    if (failure)
        json_add_text(report, "error", failure);
    else
        json_add_text(report, "verdict", verdict_name(gate->filtered ? VERDICT_SAME : VERDICT_UNSURE));
    cJSON_AddArrayToObject(report, "rows");
    cJSON_AddArrayToObject(report, "findings");
    paired_profile_to_json(&(PairedProfile){0}, report);
    return report;
}

cJSON *gate_take_json(Gate *gate, const Ci *ci, const char *failure) {
    /* A side that a signal stopped is not at fault. */
    if (interrupt_pending())
        gate->fault = GATE_FAULT_NONE;
    note_unused_acceptance(gate);
    note_withheld_variables(gate);
    cJSON *json = gate->report ? gate->report : empty_report(gate, failure);
    gate->report = NULL;
    cJSON_AddItemToObject(json, "gate", details_json(gate, ci));
    hide_secrets(json);
    return json;
}
