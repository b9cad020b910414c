#include "engine/cuda/check.h"
#include "common/util/text.h"
#include "engine/cli/commands.h"

typedef struct {
    const char *backend;
} Options;

static const Option OWN[] = {
    {"backend", "cpu|cuda", OPTION_CHOICE, offsetof(Options, backend), "where the work is done (cpu)", 0, 0},
    {0},
};

typedef struct {
    Buf *out;
    size_t passed, failed;
} Tally;

static void add_results(Tally *tally, const char *level, const CheckResult *results, size_t count) {
    for (const CheckResult *result = results; result < results + count; result++) {
        buf_printf(tally->out, "%-9s %-14s %6zu %12.1e  %s\n", level, result->kernel, result->cases,
                   result->worst_error, result->passed ? "ok" : "WRONG");
        tally->passed += result->passed;
        tally->failed += !result->passed;
    }
}

static bool check_cpu(Tally *tally, Error *err) {
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_is_supported(isa)) {
            buf_printf(tally->out, "%-9s skipped: this CPU does not have it\n", isa_name(isa));
            continue;
        }
        Kernels kernels = kernels_for(isa);
        CheckResult results[CHECK_COUNT];
        kernels_check(&kernels, results);
        /* The portable row kernels are the reference, so there is nothing to hold them to. */
        add_results(tally, isa_name(isa), results, isa == ISA_PORTABLE ? WEIGHT_TYPE_COUNT : CHECK_COUNT);
    }
    return !tally->failed || FAIL(err, "%zu of %zu kernels differ from the reference", tally->failed,
                                  tally->passed + tally->failed);
}

static bool check_cuda(Tally *tally, Error *err) {
    Device device;
    CheckResult results[DEVICE_CHECK_COUNT];
    bool opened = device_open(&device, err), ok = opened && device_check_kernels(&device, results, err);
    if (opened)
        add_results(tally, "cuda", results, DEVICE_CHECK_COUNT);
    device_close(&device);
    return ok;
}

static int run(Call *call) {
    const char *backend = ((const Options *)call->options)->backend;
    bool cuda = backend && text_same_name(backend, "cuda");
    Tally tally = {.out = &call->output};
    buf_printf(tally.out, "%-9s %-14s %6s %12s\n", "level", "kernel", "cases", "worst error");
    if (!(cuda ? check_cuda : check_cpu)(&tally, &call->error))
        return STATUS_ERROR;
    buf_printf(tally.out, "All %zu kernels match the reference.\n", tally.passed);
    return STATUS_OK;
}

const Command CHECK_COMMAND = {
    .name = "check",
    .summary = "test every kernel against the reference",
    .description = "Runs every kernel, at every level that this CPU supports or else on the GPU, on random\n"
                   "values and odd sizes. Exits with 2 if one differs from the reference.",
    .example = "  tokpace-engine check",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .options_size = sizeof(Options),
    .run = run,
};
