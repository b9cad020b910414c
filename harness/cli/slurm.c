/* `tokpace slurm`: runs a command's shards as a Slurm job array, and merges their stores. */
#include "ci/slurm.h"

#include <inttypes.h>
#include <unistd.h>

#include "ci/change.h"
#include "common/os/child.h"
#include "common/os/entropy.h"
#include "common/os/file.h"
#include "common/os/host.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/rng.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/cli/merge.h"
#include "results/store/gate_outcomes.h"
#include "results/store/merge.h"

typedef struct {
    int64_t shards;
    Strings sbatch;
    MergeOptions merge;
} Options;

static const Option OWN[] = {
    {"shards", "N", OPTION_INTEGER, offsetof(Options, shards), "how many jobs to split it into", 1,
     MOST_SHARDS},
    {"sbatch", "OPTION", OPTION_LIST, offsetof(Options, sbatch),
     "for sbatch, as in --sbatch=--gres=gpu:1; may be repeated", 0, 0},
    {0},
};

static bool check_command(const Options *options, const Strings *words, Error *err) {
    static char *const SPLIT[] = {"run", "compare", "track", "gate"};
    if (!strings_contain(&(Strings){(char **)SPLIT, COUNT_OF(SPLIT)}, words->items[0]))
        return FAIL(err, "'%s' cannot be split; choose from run, compare, track, gate", words->items[0]);
    for (size_t i = 0; i < words->count; i++)
        if (text_after(words->items[i], "--db") || text_after(words->items[i], "--shard") ||
            text_equal(words->items[i], "--"))
            return FAIL(err, "each shard gets its own --db and --shard, so its command takes no '%s'",
                        words->items[i]);
    if (!options->shards)
        return FAIL(err, "slurm needs --shards N");
    return report_format(options->merge.format, err) && publish_check(&options->merge.publishing, err);
}

/* The command line that each task runs: the user's command, with a --shard and a --db of its own. */
static char *task_script(const Options *options, const Strings *words, const char *folder) {
    char *here = path_absolute("."), *self = host_program_path();
    Buf script = {0};
    buf_puts(&script, "cd ");
    shell_quote(&script, here);
    buf_puts(&script, " && exec ");
    shell_quote(&script, self ? self : "tokpace");
    for (size_t i = 0; i < words->count; i++)
        shell_add_word(&script, words->items[i]);
    shell_add_option(&script, "config", options->merge.store_options.config);
    buf_printf(&script, " --shard \"$SLURM_ARRAY_TASK_ID/%" PRId64 "\" --db ", options->shards);
    shell_quote(&script, folder);
    buf_puts(&script, "/\"$SLURM_ARRAY_TASK_ID\".db");
    free(self);
    free(here);
    return buf_take(&script);
}

/* Starts each shard's store as a copy of the project's. `track` needs that to keep its reference version, and
 * to skip the versions that are stored already. */
static bool seed_stores(const Options *options, const Project *project, const Strings *paths, Error *err) {
    char *history = store_locate(project, options->merge.store_options.db);
    bool ok = true;
    for (size_t i = 0; ok && file_exists(history) && i < paths->count; i++) {
        Store store;
        ok = store_open(&store, paths->items[i], &STORE_SCHEMA, err) &&
             store_merge(&store, history, NULL, &(size_t){0}, err);
        store_close(&store);
    }
    free(history);
    return ok;
}

/* The shards' stores and logs go into a new folder under `results`. After an error the stores stay
 * there too. */
static int launch(const Options *options, const Project *project, const Ci *ci, const char *results,
                  Call *call) {
    const Strings *words = &call->operands;
    Error *err = &call->error;
    char *name = xprintf("tokpace-%012" PRIx64, entropy_bits() >> 16);
    char *absolute = path_absolute(results);
    char *folder = path_join(absolute, name);
    char *script = task_script(options, words, folder);
    Strings paths = {0};
    for (int64_t shard = 1; shard <= options->shards; shard++)
        strings_adopt(&paths, xprintf("%s/%" PRId64 ".db", folder, shard));
    bool ok = paths.count && file_make_parent(paths.items[0], err);
    if (ok && text_equal(words->items[0], "track"))
        ok = seed_stores(options, project, &paths, err);
    ok = ok &&
         slurm_run(&(SlurmArray){name, paths.count, script, folder, &options->sbatch}, &PROGRESS_STDERR, err);
    int status = ok ? merge_stores(&options->merge, project, ci, &paths, true, call) : STATUS_ERROR;
    if (ok && status == STATUS_ERROR)
        error_append(err, "\nThe shards' logs are in %s.", folder);
    for (size_t i = 0; status != STATUS_ERROR && i < paths.count; i++)
        unlink(paths.items[i]);
    strings_release(&paths);
    free(script);
    free(folder);
    free(absolute);
    free(name);
    return status;
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    Project project = {0};
    Ci ci;
    ci_read(&ci);
    /* The shards share this checkout and get no token, so what a gate must fetch is fetched here. */
    Change change = {0};
    if (ci.forge && text_equal(call->operands.items[0], "gate"))
        change_find(&change, &ci, NULL, err);
    change_release(&change);
    ci_withdraw_tokens();
    bool ok = check_command(options, &call->operands, err) &&
              project_load(&project, options->merge.store_options.config, err);
    char *results = ok ? store_locate_folder(&project, err) : NULL;
    int status = results ? launch(options, &project, &ci, results, call) : STATUS_ERROR;
    free(results);
    project_release(&project);
    ci_release(&ci);
    return status;
}

const Command SLURM_COMMAND = {
    .name = "slurm",
    .summary = "split a command over a Slurm cluster, and merge the results",
    .operands = "-- COMMAND [ITS ARGUMENTS]",
    .min_operands = 1,
    .max_operands = SIZE_MAX,
    .description =
        "Submits the shards of run, compare, track or gate as a job array, with a whole node for each.\n"
        "It waits for them, and joins their results as 'merge' does.\n"
        "The nodes must see this folder and this program.",
    .example = "  tokpace slurm --shards 8 --sbatch=--partition=gpu -- track v1.0..main",
    .options = (const OptionGroup[]){{OWN, 0}, MERGE_GROUPS(offsetof(Options, merge)), {0}},
    .options_size = sizeof(Options),
    .run = run,
};
