/* `tokpace versions`: lists the versions that a target can be measured at. */
#include "reports/commands/versions.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "harness/cli/commands.h"
#include "harness/versions/release_list.h"
#include "harness/versions/version_range.h"

typedef struct {
    const char *format, *config;
} Options;

static const Option OWN[] = {
    REPORT_FORMAT_OPTION(Options),
    {"config", "FILE", OPTION_TEXT, offsetof(Options, config), "the project's file (" PROJECT_FILE ")", 0, 0},
    {0},
};

static void report(const ReportFormat *format, const TargetSpec *spec, const VersionRange *range, Buf *out) {
    ReleaseList *releases =
        target_spec_is_release(spec) ? release_list_of(spec->definition, &(Error){0}) : NULL;
    VersionListing listing = {.target = spec->label, .count = range->ids.count};
    const Release *release = NULL;
    if (releases) {
        release_list_show_notes(releases, &PROGRESS_STDERR);
        release = release_list_find(releases, range->ids.items[0], &(Error){0});
        listing.source = releases->source->name;
        listing.platform = releases->platform;
        listing.package = releases->keys->package;
        listing.build = releases->build;
        for (size_t i = 0; i < releases->preset->source_count; i++)
            strings_add(&listing.sources, releases->preset->sources[i].name);
    }
    ListedVersion *rows = xcalloc(listing.count, sizeof *rows);
    for (size_t i = 0; i < listing.count; i++)
        rows[i] = release
                      ? (ListedVersion){release[i].name, release[i].date, release[i].file, release[i].bytes}
                      : (ListedVersion){.name = range->ids.items[i]};
    listing.versions = rows;
    report_versions(format, &listing, out);
    strings_release(&listing.sources);
    free(rows);
}

static int run(Call *call) {
    const Options *options = call->options;
    const Strings *operands = &call->operands;
    Error *err = &call->error;
    const ReportFormat *format = report_format(options->format, err);
    Project project = {0};
    TargetSpecs specs = {0};
    VersionRange range = {0};
    const char *target = operands->items[0];
    bool ok = format && project_load(&project, options->config, err) &&
              (!target_is_verbatim(target) || FAIL(err, "a URL or a command has no versions")) &&
              target_specs_add_unversioned(&specs, target, &project, err) &&
              (specs.count == 1 || FAIL(err, "that sweeps to %zu targets, and must be one", specs.count)) &&
              version_range_read(&range, specs.items, &project,
                                 operands->count > 1 ? operands->items[1] : "..", err);
    if (ok)
        report(format, specs.items, &range, &call->output);
    version_range_release(&range);
    target_specs_release(&specs);
    project_release(&project);
    return status_of(ok);
}

static void add_sources(Buf *text) {
    Presets presets = presets_all();
    buf_puts(text, "\n\nThe sources of each preset, in the order in which they are tried:");
    for (const Preset *preset = presets.items; preset < presets.items + presets.count; preset++)
        for (size_t i = 0; i < preset->source_count; i++)
            if (i)
                buf_printf(text, ", %s", preset->sources[i].name);
            else
                buf_printf(text, "\n  %s  %s", preset->name, preset->sources[i].name);
}

const Command VERSIONS_COMMAND = {
    .name = "versions",
    .summary = "list an engine's releases",
    .operands = "TARGET [RANGE]",
    .min_operands = 1,
    .max_operands = 2,
    .description =
        "Lists the versions that can follow '@' in a target, oldest first, and downloads none of them.\n"
        "TARGET is a preset, as NAME[,source=SOURCE][,backend=cpu|cuda|rocm|vulkan|metal], or a target of\n"
        "tokpace.ini. RANGE is FIRST..LAST, and either end may be left out.",
    .extend_description = add_sources,
    .example = "  tokpace versions llama.cpp,source=conda",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .options_size = sizeof(Options),
    .run = run,
};
