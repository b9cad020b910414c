#include <math.h>
#include <string.h>

#include "common/os/file.h"
#include "common/util/alloc.h"
#include "common/util/text.h"
#include "harness/cli/commands.h"
#include "harness/doctor/measured_speed.h"
#include "harness/doctor/model_check.h"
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
     "of that cache, such as f16 (default) or q8_0", 0, 0},
    {"vram", "SIZE", OPTION_TEXT, offsetof(Options, vram),
     "GPU memory, such as 24G or 7500M (default: what is free here)", 0, 0},
    {"reserve", "SIZE", OPTION_TEXT, offsetof(Options, reserve),
     "how much of it to leave (a tenth, up to 512M)", 0, 0},
    {"gpu_bandwidth", "GB/s", OPTION_REAL, offsetof(Options, gpu_bandwidth),
     "of that memory (default: this GPU's)", 0.001, 1e6},
    {"gen_tps", "N", OPTION_REAL, offsetof(Options, gen_tps),
     "a generation speed to judge (default: the latest stored)", 1e-6, 1e9},
    {"prompt_tps", "N", OPTION_REAL, offsetof(Options, prompt_tps), "the same for the prompt", 1e-6, 1e9},
    {"threads", "N", OPTION_INTEGER, offsetof(Options, threads), "for the probe (default: the usable CPUs)",
     1, 1024},
    REPORT_FORMAT_OPTION(Options),
    {0},
};

/* What was asked about a model. It is all read before the machine is probed, so that mistakes show at once.
 */
typedef struct {
    ResolvedModel resolved;
    Footprint footprint;
    VramQuery query;
    double vram_mib, reserve_mib; /* NaN unless given */
} Question;

/* GB is read as GiB, since that is how a card's memory is sold. */
static bool read_size(const char *option, const char *text, double *mib, Error *err) {
    static const char *const UNITS[][3] = {{"m", "mb", "mib"}, {"g", "gb", "gib"}, {"t", "tb", "tib"}};
    *mib = NAN;
    if (!text)
        return true;
    size_t length = strspn(text, "0123456789.");
    char *digits = xstrndup(text, length);
    double number = 0;
    bool ok = text_to_real(digits, &number) && number < 1e9;
    free(digits);
    for (int i = 0; ok && i < 9; i++)
        if (text_same_name(text + length + (text[length] == ' '), UNITS[i / 3][i % 3]) ||
            (number == 0 && !text[length]))
            *mib = ldexp(number, 10 * (i / 3));
    return !isnan(*mib) ||
           FAIL(err, "%s: expected a size with its unit, such as 24G or 7500M, not '%.100s'", option, text);
}

static bool read_question(Question *question, const Options *options, Error *err) {
    question->query = (VramQuery){&question->footprint, vram_kv_type(options->kv_type, err),
                                  options->context ? (size_t)options->context : VRAM_USUAL_CONTEXT};
    return question->query.kv_type && read_size("--vram", options->vram, &question->vram_mib, err) &&
           read_size("--reserve", options->reserve, &question->reserve_mib, err) &&
           model_resolve(&question->resolved, options->model, &PROGRESS_STDERR, err) &&
           (!file_is_folder(question->resolved.path) ||
            FAIL(err, "%s is a folder, and not a GGUF file; 'tokpace-engine convert' makes one",
                 options->model)) &&
           footprint_read(&question->footprint, question->resolved.path, err);
}

static bool read_results(ModelCheck *check, const Options *options, const ResolvedModel *model,
                         const Host *host, Error *err) {
    if (options->gen_tps > 0)
        check->generation = (MeasuredSpeed){.source = xstrdup("as given"), .tps = options->gen_tps};
    if (options->prompt_tps > 0)
        check->prompt = (MeasuredSpeed){.source = xstrdup("as given"), .tps = options->prompt_tps};
    if (check->generation.source || check->prompt.source)
        return true;
    Project project;
    Store store = {0};
    bool ok = project_load(&project, options->store_options.config, err);
    char *path = ok ? store_locate(&project, options->store_options.db) : NULL;
    if (ok && (options->store_options.db || file_exists(path)))
        ok = store_locate_and_open(&store, &project, options->store_options.db, false, err) &&
             measured_speed_read(check, &store, model, host->cpu, err);
    free(path);
    store_close(&store);
    project_release(&project);
    return ok;
}

static GpuPool gpus_asked_about(GpuPool gpus, const Question *question, const Options *options) {
    if (options->vram)
        gpus = (GpuPool){1, "", question->vram_mib, vram_reserve_mib(question->vram_mib), gpus.bandwidth_gbs};
    if (options->reserve)
        gpus.reserve_mib = question->reserve_mib * (double)gpus.count;
    if (options->gpu_bandwidth > 0)
        gpus.bandwidth_gbs = options->gpu_bandwidth;
    return gpus;
}

static bool check_without_model(const Options *options, Error *err) {
    const char *given = options->vram                ? "--vram"
                        : options->reserve           ? "--reserve"
                        : options->context           ? "--context"
                        : options->kv_type           ? "--kv-type"
                        : options->gpu_bandwidth > 0 ? "--gpu-bandwidth"
                        : options->gen_tps > 0       ? "--gen-tps"
                        : options->prompt_tps > 0    ? "--prompt-tps"
                                                     : NULL;
    return !given || FAIL(err, "%s needs --model", given);
}

static int run(Call *call) {
    const Options *options = call->options;
    Error *err = &call->error;
    const ReportFormat *format = report_format(options->format, err);
    DoctorReport diagnosis = {.model.name = options->model};
    Question question = {0};
    Host host;
    host_describe(&host);
    bool ok = format &&
              (options->model ? read_question(&question, options, err) &&
                                    read_results(&diagnosis.model, options, &question.resolved, &host, err)
                              : check_without_model(options, err));
    if (ok) {
        progress_status(&PROGRESS_STDERR, "Probing this machine");
        machine_check_host(&diagnosis, &host);
        GpuPool gpus = gpus_asked_about(machine_check_gpus(&diagnosis), &question, options);
        machine_check_programs(&diagnosis, (size_t)options->threads);
        progress_clear(&PROGRESS_STDERR);
        if (options->model)
            model_check_fill(&diagnosis, &question.query, &gpus);
        report_doctor(format, &diagnosis, &call->output);
    }
    doctor_report_release(&diagnosis);
    footprint_release(&question.footprint);
    resolved_model_release(&question.resolved);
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
