/* Tells files and stored runs from targets among the operands of `compare`, reads them, and compares their
 * figures. */
#include "harness/cli/compare_unpaired.h"

#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/history/filter_names.h"
#include "harness/job/job.h"
#include "harness/job/store_locator.h"
#include "reports/commands/unpaired.h"
#include "reports/html/html.h"
#include "results/import/import.h"
#include "results/store/read_figures.h"
#include "suites/config/preset_targets.h"

/* A run's id may be given without "run:" if it has at least this many characters. */
enum { SHORTEST_BARE_ID = 4 };

typedef enum { OPERAND_TARGET, OPERAND_FILE, OPERAND_RUN } OperandKind;

typedef struct {
    const JobOptions *options;
    Project project;
    Store store;
} OperandSources;

static bool open_store(OperandSources *sources, Error *err) {
    store_close(&sources->store);
    return store_locate_and_open(&sources->store, &sources->project, sources->options->settings.db, false,
                                 err);
}

static bool names_target(const Project *project, const char *text) {
    char *remote = xprintf("origin/%s", text);
    char *commit = git_commit_of(project->folder, text), *fetched = git_commit_of(project->folder, remote);
    bool named = commit || fetched || text_equal(text, BUNDLED_ENGINE) || project_target(project, text);
    free(fetched);
    free(commit);
    free(remote);
    return named;
}

/* A name that fits both a target and a file means the target, since a project may well have both a branch and
 * a program called main. */
static OperandKind kind_of(OperandSources *sources, const char *text) {
    if (text_after(text, "run:"))
        return OPERAND_RUN;
    bool file =
        text_equal(text, "-") || (file_exists(text) && !file_is_folder(text) && !is_program_path(text));
    bool id = strlen(text) >= SHORTEST_BARE_ID && !text[strspn(text, "0123456789abcdef-")];
    if (!(file || id) || names_target(&sources->project, text))
        return OPERAND_TARGET;
    if (file)
        return OPERAND_FILE;
    Strings ids = {0};
    Error ignored;
    if (open_store(sources, &ignored))
        figures_find_run(&sources->store, text, &ids, &ignored);
    OperandKind kind = ids.count ? OPERAND_RUN : OPERAND_TARGET;
    strings_release(&ids);
    return kind;
}

static bool read_side(OperandSources *sources, OperandKind kind, const char *text, SummaryTable *summary,
                      Error *err) {
    if (kind == OPERAND_TARGET)
        return FAIL(err,
                    "'%s' is neither a file nor a stored run, and the other side is. Results that exist "
                    "already cannot be compared with a target",
                    text);
    if (kind == OPERAND_FILE)
        return import_file(summary, text, &(ImportNames){0}, err);
    const char *id = text_after(text, "run:");
    return open_store(sources, err) && figures_read_run(&sources->store, id ? id : text, summary, err);
}

static bool check_cases(const SummaryTable summaries[2], const Strings *cases, Error *err) {
    FilterNames known = {0};
    for (size_t side = BASE; side <= HEAD; side++)
        for (size_t i = 0; i < summaries[side].count; i++)
            filter_names_add(&known, NULL, summaries[side].entries[i].case_name);
    bool ok =
        filter_names_check(&known, &(Strings){0}, cases, err) || FAIL_IN(err, "neither side has that --case");
    filter_names_release(&known);
    return ok;
}

static bool write_html(const char *path, const Unpaired *result, char *const names[2], Error *err) {
    Buf text = {0};
    report_unpaired(&HTML_FORMAT, result, names, &text);
    bool ok = file_write(path, buf_text(&text), err);
    buf_release(&text);
    return ok;
}

static int compare(OperandSources *sources, const OperandKind kinds[2], Call *call) {
    const JobOptions *options = sources->options;
    Error *err = &call->error;
    char *const *names = call->operands.items;
    const ReportFormat *format = report_format(options->format, err);
    Thresholds asked = {0};
    SummaryTable summaries[2] = {0};
    Strings cases = {0};
    Unpaired result = {0};
    bool ok = format && case_names_read(&cases, &options->cases, err) &&
              thresholds_from_options(&asked, &options->settings.thresholds, &options->settings.floors, err);
    if (ok && call->operands.count != 2)
        ok = FAIL(err, "'%s' needs a second file or run to be compared with", names[BASE]);
    for (size_t side = BASE; ok && side <= HEAD; side++)
        ok = read_side(sources, kinds[side], names[side], &summaries[side], err);
    Thresholds thresholds = thresholds_overlay(sources->project.thresholds, &asked);
    ok = ok && check_cases(summaries, &cases, err) &&
         unpaired_compare(&result, summaries, &cases, &thresholds, err);
    if (ok)
        report_unpaired(format, &result, names, &call->output);
    ok = ok && (!options->html || write_html(options->html, &result, names, err));
    int status = ok ? verdict_status(result.verdict) : STATUS_ERROR;
    unpaired_release(&result);
    strings_release(&cases);
    summary_table_release(&summaries[BASE]);
    summary_table_release(&summaries[HEAD]);
    return status;
}

bool compare_unpaired(Call *call, int *status) {
    OperandSources sources = {.options = call->options};
    OperandKind kinds[2] = {OPERAND_TARGET, OPERAND_TARGET};
    bool loaded = project_load(&sources.project, sources.options->config, &call->error);
    for (size_t i = 0; loaded && i < call->operands.count; i++)
        kinds[i] = kind_of(&sources, call->operands.items[i]);
    bool is_unpaired = kinds[BASE] != OPERAND_TARGET || kinds[HEAD] != OPERAND_TARGET;
    if (is_unpaired)
        *status = compare(&sources, kinds, call);
    store_close(&sources.store);
    project_release(&sources.project);
    return is_unpaired;
}
