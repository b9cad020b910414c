/* `tokpace import`: reads the results that other programs printed, and stores them. */
#include <unistd.h>

#include "common/git/commit_reader.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/job/store_locator.h"
#include "reports/commands/import.h"
#include "results/import/import.h"
#include "results/store/imported.h"
#include "results/text/dates.h"

/* The store is opened only when this many results wait, or at the end. So a slow pipe from a benchmark does
 * not keep the store locked, and a mistake in a short file makes no store. */
enum { MOST_WAITING = 2000 };

typedef struct {
    StoreOptions store_options;
    ImportNames names;
    const char *date, *format;
    bool dry_run;
} Options;

static const Option OWN[] = {
    {"commit", "REV", OPTION_TEXT, offsetof(Options, names.commit),
     "the version that was measured (default: as the text says)", 0, 0},
    {"date", "DATE", OPTION_TEXT, offsetof(Options, date),
     "when it was measured (default: as the text says, or else now)", 0, 0},
    {"machine", "NAME", OPTION_TEXT, offsetof(Options, names.machine),
     "the hardware that was used (default: as the text says)", 0, 0},
    {"model", "NAME", OPTION_TEXT, offsetof(Options, names.model),
     "the model that was used (default: as the text says)", 0, 0},
    {"target", "NAME", OPTION_TEXT, offsetof(Options, names.target),
     "the target's name (default: the program that printed the text)", 0, 0},
    {"dry_run", NULL, OPTION_FLAG, offsetof(Options, dry_run), "print the results, and store nothing", 0, 0},
    REPORT_FORMAT_OPTION(Options),
    {0},
};

typedef struct {
    const Options *options;
    Project project;
    CommitReader commits;
    Store store;
    bool is_storing; /* the store's transaction has begun */
    size_t added;
    ImportReport report;
} Import;

/* Replaces each version's name with the commit's full id, if the repository has that commit. Nothing is
 * fetched. Results in a row usually have the same version, so git is asked only when the name changes. */
static void resolve_commits(SummaryTable *summary, CommitReader *commits) {
    char *name = NULL;
    Revision found = {0};
    for (size_t i = 0; i < summary->count; i++) {
        Revision *own = &summary->entries[i].revision;
        if (!text_equal(own->commit, name)) {
            free(name);
            revision_release(&found);
            name = xstrdup(own->commit);
            if (name)
                found = commit_reader_find(commits, name);
        }
        if (found.commit) {
            revision_release(own);
            *own = (Revision){xstrdup(found.commit), xstrdup(found.parents), false};
        }
    }
    free(name);
    revision_release(&found);
}

static bool store_results(Import *import, const SummaryTable *summary, Error *err) {
    if (!import->is_storing) {
        if (!store_locate_and_open(&import->store, &import->project, import->options->store_options.db, true,
                                   err))
            return false;
        import->is_storing = true;
        if (!imported_begin(&import->store, err))
            return false;
    }
    return imported_add(&import->store, summary, &import->added, err);
}

/* Stores and reports the results that wait in `summary`, and removes them. */
static bool flush(Import *import, SummaryTable *summary, Error *err) {
    resolve_commits(summary, &import->commits);
    if (!import->options->dry_run && !store_results(import, summary, err))
        return false;
    import_report_add(&import->report, summary);
    summary_table_drop(summary, summary->count);
    return true;
}

static bool take_runs(void *import, SummaryTable *summary, size_t first, Error *err) {
    imported_name_runs(summary, first);
    return summary->count < MOST_WAITING || flush(import, summary, err);
}

static bool read_files(Import *import, SummaryTable *summary, Strings *paths, Error *err) {
    ImportNames names = import->options->names;
    if (import->options->date && !date_read(import->options->date, &names.measured, err))
        return FAIL_IN(err, "--date takes a date such as '%s'", DATE_EXAMPLE);
    if (!paths->count)
        strings_add(paths, "-");
    /* A run's id is derived from its results and their version, so that a second import adds nothing.
     * --commit is resolved before the id is made, since a name such as HEAD moves. A version that the text
     * names is resolved after, since otherwise fetching that commit would change the id. */
    char *commit = names.commit ? git_commit_of(import->project.folder, names.commit) : NULL;
    if (commit)
        names.commit = commit;
    bool ok = true;
    for (size_t i = 0; ok && i < paths->count; i++) {
        if (text_equal(paths->items[i], "-") && isatty(STDIN_FILENO))
            progress_notice(&PROGRESS_STDERR, "Paste the results, and then press Ctrl-D.");
        ok = import_history(summary, paths->items[i], &names, take_runs, import, err);
    }
    free(commit);
    return ok && flush(import, summary, err);
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    Import import = {.options = options,
                     .report = {.format = report_format(options->format, err), .out = &call->output}};
    SummaryTable summary = {0};
    bool ok = import.report.format && project_load(&import.project, options->store_options.config, err);
    import.commits.folder = import.project.folder;
    ok = ok && read_files(&import, &summary, &call->operands, err);
    if (import.is_storing)
        ok = imported_end(&import.store, ok, err);
    if (ok)
        import_report_finish(&import.report, &summary.findings, import.store.path, import.added);
    else
        import_report_discard(&import.report);
    summary_table_release(&summary);
    commit_reader_release(&import.commits);
    store_close(&import.store);
    project_release(&import.project);
    return status_of(ok);
}

const Command IMPORT_COMMAND = {
    .name = "import",
    .summary = "store the results that other programs printed",
    .operands = "[FILE...]",
    .max_operands = SIZE_MAX,
    .description =
        "Reads llama.cpp's benchmarks and timings, koboldcpp, Ollama, mistral.rs, vLLM's and SGLang's\n"
        "benchmarks, GuideLLM, AIPerf and llmperf, even from a damaged paste. The format is detected.\n"
        "With no FILE, or '-', it reads standard input. Importing the same results again adds nothing.",
    .example = "  llama-bench -m model.gguf -o json | tokpace import --commit HEAD",
    .options = (const OptionGroup[]){{OWN, 0}, {STORE_OPTIONS, offsetof(Options, store_options)}, {0}},
    .options_size = sizeof(Options),
    .run = run,
};
