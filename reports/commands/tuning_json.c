/* The JSON of `tokpace tune`: that of a run, with the race's members added. */
#include <stdlib.h>

#include "common/util/regex.h"
#include "common/util/shell.h"
#include "common/util/text.h"
#include "reports/commands/tuning.h"

char *tuning_start_command(const TargetInfo *info) {
    /* A recorded command has a line for each of its variables before it. */
    static Regex variable = {.pattern = "^(\\w+)=(.*)\\n"};
    const char *rest = info->start;
    if (!rest)
        return NULL;
    Buf line = {0};
    for (RegexMatch match; regex_search(&variable, rest, &match); rest += match.end) {
        char *value = regex_group_copy(&match, 2);
        buf_printf(&line, "export %.*s=", (int)match.groups[1].length, match.groups[1].start);
        shell_quote(&line, value);
        buf_puts(&line, "; ");
        free(value);
    }
    /* Pasted into a terminal, `exec` would end the user's shell. */
    buf_puts(&line, text_after(rest, "exec ") ? text_after(rest, "exec ") : rest);
    return buf_take(&line);
}

static void add_combination(cJSON *object, const Run *run, const RankedTarget *ranked) {
    const TargetInfo *info = &run->targets[ranked->target_index];
    json_add_text(object, "target", info->label);
    cJSON *params = cJSON_AddObjectToObject(object, "params");
    json_merge(params, info->params);
    if (ranked->model)
        json_add_text(params, "model", ranked->model);
    json_add_text(object, "standing", standing_name(ranked->standing));
    cJSON_AddNumberToObject(object, "slowdown_pct", ranked->slowdown.pct);
    cJSON_AddNumberToObject(object, "low", ranked->slowdown.low);
    cJSON_AddNumberToObject(object, "high", ranked->slowdown.high);
    json_add_size(object, "rounds", ranked->rounds);
    char *command = tuning_start_command(info);
    json_add_text(object, "command", command);
    free(command);
    if (ranked->reason)
        json_add_text(object, "reason", ranked->reason);
}

cJSON *tuning_json(const RunReport *report, const Tuning *tuning) {
    const Run *run = report->run;
    cJSON *root = report_run_json(report);
    if (report->failure)
        cJSON_AddNullToObject(root, "best");
    else
        add_combination(cJSON_AddObjectToObject(root, "best"), run, tuning_best(tuning));
    cJSON *ties = cJSON_AddArrayToObject(root, "ties"), *ranking = cJSON_AddArrayToObject(root, "ranking"),
          *skipped = cJSON_AddArrayToObject(root, "skipped");
    for (const RankedTarget *each = tuning->ranking; each < tuning->ranking + tuning->ranked_count; each++) {
        add_combination(json_push_object(each->reason ? skipped : ranking), run, each);
        if (each->standing == STANDING_TIE)
            add_combination(json_push_object(ties), run, each);
    }
    cJSON *objective = cJSON_AddArrayToObject(root, "objective");
    for (size_t i = 0; i < tuning->case_count; i++) {
        cJSON *term = json_push_object(objective);
        json_add_text(term, "case", run->measurements[i].spec.name);
        json_add_text(term, "metric", METRICS[tuning->metrics[i]].name);
    }
    cJSON_AddBoolToObject(root, "settled", tuning->settled);
    cJSON_AddNumberToObject(root, "threshold_pct", tuning->threshold_pct);
    json_add_size(root, "rounds", tuning->rounds);
    json_add_size(root, "starts", tuning->starts);
    cJSON_AddNumberToObject(root, "elapsed_s", tuning->elapsed_s);
    cJSON_AddNumberToObject(root, "full_s", tuning->full_s);
    return root;
}
