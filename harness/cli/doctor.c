/* `tokpace doctor`: checks this machine, and estimates how a model would run on it. */
#include <math.h>
#include <string.h>

#include "common/os/file.h"
#include "common/terminal/progress_stderr.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/doctor/measured_speed.h"
#include "harness/doctor/model_estimate.h"
#include "harness/job/store_locator.h"
#include "reports/commands/doctor.h"

typedef struct {
    StoreOptions store_options;
    const char *model, *vram, *reserve, *kv_type, *format;
    int64_t context, threads;
    double gpu_bandwidth, gen_tps, prompt_tps;
} Options;

static const Option OWN[] = {
    {"model", "M", OPTION_TEXT, offsetof(Options, model),
     "GGUF file or its header, hf:OWNER/NAME:TYPE or synthetic:SHAPE[:TYPE]", 0, 0},
    {"context", "N", OPTION_INTEGER, offsetof(Options, context), "tokens in the KV cache (4096)", 1, 1 << 24},
    {"kv_type", "TYPE", OPTION_TEXT, offsetof(Options, kv_type),
     "the type of the KV cache, such as f16 (default) or q8_0", 0, 0},
    {"vram", "SIZE", OPTION_TEXT, offsetof(Options, vram),
     "GPU memory, such as 24G or 7500M (default: what is free here)", 0, 0},
    {"reserve", "SIZE", OPTION_TEXT, offsetof(Options, reserve),
     "how much GPU memory to leave for the driver (a tenth, up to 512M)", 0, 0},
    {"gpu_bandwidth", "GB/s", OPTION_REAL, offsetof(Options, gpu_bandwidth),
     "the bandwidth of the GPU's memory (default: this GPU's)", 0.001, 1e6},
    {"gen_tps", "N", OPTION_REAL, offsetof(Options, gen_tps),
     "a generation speed to judge (default: the latest stored)", 1e-6, 1e9},
    {"prompt_tps", "N", OPTION_REAL, offsetof(Options, prompt_tps),
     "a prompt speed to judge (default: the latest stored)", 1e-6, 1e9},
    {"threads", "N", OPTION_INTEGER, offsetof(Options, threads),
     "threads for the hardware probe (default: the usable CPUs)", 1, 1024},
    REPORT_FORMAT_OPTION(Options),
    {0},
};

/* What the options ask about a model. It is all read before the slow probe of the machine, so that a mistake
 * is reported at once. */
typedef struct {
    ResolvedModel resolved;
    Footprint footprint;
    VramQuery query;
    double vram_mib, reserve_mib; /* NaN unless given */
} ModelRequest;

/* `*mib` is NaN if `text` is NULL. GB is read as GiB, because that is how a card's memory is sold. */
static bool read_size(const char *option, const char *text, double *mib, Error *err) {
    static const struct {
        const char *name;
        double mib;
    } UNITS[] = {{"m", 1},        {"mb", 1},     {"mib", 1},     {"g", 0x1p10},  {"gb", 0x1p10},
                 {"gib", 0x1p10}, {"t", 0x1p20}, {"tb", 0x1p20}, {"tib", 0x1p20}};
    *mib = NAN;
    if (!text)
        return true;
    size_t length = strspn(text, "0123456789.");
    char *digits = xstrndup(text, length);
    double number = 0;
    bool has_number = text_to_real(digits, &number) && number < 1e9;
    free(digits);
    const char *unit = text + length;
    if (has_number && number == 0 && !*unit)
        *mib = 0;
    if (*unit == ' ')
        unit++;
    for (size_t i = 0; has_number && i < COUNT_OF(UNITS); i++)
        if (text_same_name(unit, UNITS[i].name))
            *mib = number * UNITS[i].mib;
    if (isnan(*mib))
        return FAIL(err, "%s: expected a size with its unit, such as 24G or 7500M, not '%.100s'", option,
                    text);
    return true;
}

static bool read_request(ModelRequest *request, const Options *options, Error *err) {
    request->query = (VramQuery){&request->footprint, vram_kv_type(options->kv_type, err),
                                 .context = options->context ? (size_t)options->context : VRAM_USUAL_CONTEXT};
    if (!request->query.kv_type || !read_size("--vram", options->vram, &request->vram_mib, err) ||
        !read_size("--reserve", options->reserve, &request->reserve_mib, err) ||
        !model_resolve(&request->resolved, options->model, &PROGRESS_STDERR, err))
        return false;
    if (file_is_folder(request->resolved.path))
        return FAIL(err, "%s is a folder, and not a GGUF file; %s", options->model,
                    model_name_is_path(options->model) ? "'tokpace-engine convert' makes one"
                                                       : "add a type, such as :q8_0, to get one");
    return footprint_read(&request->footprint, request->resolved.path, err);
}

/* Takes the speeds from the options, or else from the store if there is one. */
static bool read_speeds(ModelEstimate *estimate, const Options *options, const ResolvedModel *model,
                        const Host *host, Error *err) {
    if (options->gen_tps > 0)
        estimate->generation = (MeasuredSpeed){.source = xstrdup("as given"), .tps = options->gen_tps};
    if (options->prompt_tps > 0)
        estimate->prompt = (MeasuredSpeed){.source = xstrdup("as given"), .tps = options->prompt_tps};
    if (estimate->generation.source || estimate->prompt.source)
        return true;
    Project project;
    Store store = {0};
    bool ok = project_load(&project, options->store_options.config, err);
    char *path = ok ? store_locate(&project, options->store_options.db) : NULL;
    if (ok && (options->store_options.db || file_exists(path)))
        ok = store_locate_and_open(&store, &project, options->store_options.db, false, err) &&
             measured_speed_read(estimate, &store, model, host->cpu, err);
    free(path);
    store_close(&store);
    project_release(&project);
    return ok;
}

/* The options override what was found about this machine's GPUs. */
static GpuPool gpus_asked_about(GpuPool gpus, const ModelRequest *request, const Options *options) {
    if (options->vram)
        gpus = (GpuPool){1, "", request->vram_mib, vram_reserve_mib(request->vram_mib), gpus.bandwidth_gbs};
    if (options->reserve)
        gpus.reserve_mib = request->reserve_mib * (double)gpus.count;
    if (options->gpu_bandwidth > 0)
        gpus.bandwidth_gbs = options->gpu_bandwidth;
    return gpus;
}

static bool check_without_model(const Options *options, Error *err) {
    const struct {
        const char *name;
        bool given;
    } needing_model[] = {
        {"--vram", options->vram != NULL},
        {"--reserve", options->reserve != NULL},
        {"--context", options->context != 0},
        {"--kv-type", options->kv_type != NULL},
        {"--gpu-bandwidth", options->gpu_bandwidth > 0},
        {"--gen-tps", options->gen_tps > 0},
        {"--prompt-tps", options->prompt_tps > 0},
    };
    for (size_t i = 0; i < COUNT_OF(needing_model); i++)
        if (needing_model[i].given)
            return FAIL(err, "%s needs --model", needing_model[i].name);
    return true;
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    const ReportFormat *format = report_format(options->format, err);
    DoctorReport report = {.model.name = options->model};
    ModelRequest request = {0};
    Host host;
    host_describe(&host);
    bool ok = format != NULL;
    if (ok && options->model)
        ok = read_request(&request, options, err) &&
             read_speeds(&report.model, options, &request.resolved, &host, err);
    else if (ok)
        ok = check_without_model(options, err);
    if (ok) {
        progress_status(&PROGRESS_STDERR, "Probing this machine");
        machine_check_host(&report, &host);
        GpuPool gpus = gpus_asked_about(machine_check_gpus(&report), &request, options);
        machine_check_programs(&report, (size_t)options->threads);
        progress_clear(&PROGRESS_STDERR);
        if (options->model)
            model_estimate_fill(&report, &request.query, &gpus);
        report_doctor(format, &report, &call->output);
    }
    doctor_report_release(&report);
    footprint_release(&request.footprint);
    resolved_model_release(&request.resolved);
    return status_of(ok);
}

const Command DOCTOR_COMMAND = {
    .name = "doctor",
    .summary = "check this machine, and say what it allows a model",
    .description =
        "Checks the CPU, limits, load, GPUs and programs, with a remedy for what is wrong. With a model, it\n"
        "gives the speed that the hardware allows and the layers that fit in the GPU, as llama.cpp's -ngl\n"
        "counts them. Only the model's header is read.",
    .example =
        "  tokpace doctor\n  tokpace doctor --model model.gguf --vram 8G --context 8192 --gpu-bandwidth 360",
    .options = (const OptionGroup[]){{OWN, 0}, {STORE_OPTIONS, offsetof(Options, store_options)}, {0}},
    .options_size = sizeof(Options),
    .run = run,
};
