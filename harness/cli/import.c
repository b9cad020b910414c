/* `tokpace import`: reads the results that other programs printed, and stores them. */
#include <unistd.h>

#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/job/store_locator.h"
#include "reports/commands/import.h"
#include "results/import/import.h"
#include "results/store/imported.h"

typedef struct {
    StoreOptions store_options;
    ImportNames names;
    const char *format;
    bool dry_run;
} Options;

static const Option OWN[] = {
    {"commit", "REV", OPTION_TEXT, offsetof(Options, names.commit),
     "the version that was measured (default: as the text says)", 0, 0},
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

/* Replaces each version's name with the commit's full id, if the repository has that commit. Nothing is
 * fetched. Results in a row usually have the same version, so git is asked only when the name changes. */
static void resolve_commits(SummaryTable *summary, const char *folder) {
    char *name = NULL;
    Revision found = {0};
    for (size_t i = 0; i < summary->count; i++) {
        Revision *own = &summary->entries[i].revision;
        if (!text_equal(own->commit, name)) {
            free(name);
            revision_release(&found);
            name = xstrdup(own->commit);
            found.commit = name ? git_commit_of(folder, name) : NULL;
            if (found.commit)
                found.parents = git_commit_field(folder, found.commit, "%P");
        }
        if (found.commit) {
            revision_release(own);
            *own = (Revision){xstrdup(found.commit), xstrdup(found.parents ? found.parents : ""), false};
        }
    }
    free(name);
    revision_release(&found);
}

static bool read_files(SummaryTable *summary, Strings *paths, ImportNames names, const char *folder,
                       Error *err) {
    if (!paths->count)
        strings_add(paths, "-");
    /* A run's id is derived from its results and their version, so that a second import adds nothing.
     * --commit is resolved before the id is made, since a name such as HEAD moves. A version that the text
     * names is resolved after, since otherwise fetching that commit would change the id. */
    char *commit = names.commit ? git_commit_of(folder, names.commit) : NULL;
    if (commit)
        names.commit = commit;
    bool ok = true;
    for (size_t i = 0; ok && i < paths->count; i++) {
        if (text_equal(paths->items[i], "-") && isatty(STDIN_FILENO))
            progress_notice(&PROGRESS_STDERR, "Paste the results, and then press Ctrl-D.");
        size_t first = summary->count;
        ok = import_file(summary, paths->items[i], &names, err);
        imported_name_runs(summary, first);
    }
    free(commit);
    resolve_commits(summary, folder);
    return ok;
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    Project project = {0};
    Store store = {0};
    SummaryTable summary = {0};
    size_t added = 0;
    const ReportFormat *format = report_format(options->format, err);
    bool ok = format && project_load(&project, options->store_options.config, err) &&
              read_files(&summary, &call->operands, options->names, project.folder, err);
    if (ok && !options->dry_run)
        ok = store_locate_and_open(&store, &project, options->store_options.db, true, err) &&
             imported_save(&store, &summary, &added, err);
    if (ok)
        report_import(format, &summary, store.path, added, &call->output);
    summary_table_release(&summary);
    store_close(&store);
    project_release(&project);
    return status_of(ok);
}

const Command IMPORT_COMMAND = {
    .name = "import",
    .summary = "store the results that other programs printed",
    .operands = "[FILE...]",
    .max_operands = SIZE_MAX,
    .description =
        "Reads llama-bench, llama-batched-bench, llama.cpp's and llama-server's timings, Ollama,\n"
        "vllm bench serve and GuideLLM, even from a damaged paste. The format is detected. With no\n"
        "FILE, or '-', it reads standard input. Importing the same results again adds nothing.",
    .example = "  llama-bench -m model.gguf -o json | tokpace import --commit HEAD",
    .options = (const OptionGroup[]){{OWN, 0}, {STORE_OPTIONS, offsetof(Options, store_options)}, {0}},
    .options_size = sizeof(Options),
    .run = run,
};
