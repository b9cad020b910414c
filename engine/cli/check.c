/* `tokpace-engine check`: tests the CPU's or the GPU's kernels against the reference. */
#include "engine/cuda/check.h"
#include "common/util/text.h"
#include "engine/cli/commands.h"

typedef struct {
    const char *backend;
} CheckOptions;

static const Option OWN[] = {
    {"backend", "cpu|cuda", OPTION_CHOICE, offsetof(CheckOptions, backend), "where the work is done (cpu)", 0,
     0},
    {0},
};

typedef struct {
    Buf *out;
    size_t passed, failed;
} CheckTotals;

static void add_results(CheckTotals *totals, const char *level, const CheckResult *results, size_t count) {
    for (const CheckResult *result = results; result < results + count; result++) {
        buf_printf(totals->out, "%-9s %-14s %6zu %12.1e  %s\n", level, result->kernel, result->cases,
                   result->worst_error, result->passed ? "ok" : "WRONG");
        if (result->passed)
            totals->passed++;
        else
            totals->failed++;
    }
}

static bool check_cpu(CheckTotals *totals, Error *err) {
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_is_supported(isa)) {
            buf_printf(totals->out, "%-9s skipped: this CPU does not have it\n", isa_name(isa));
            continue;
        }
        Kernels kernels = kernels_for(isa);
        CheckResult results[CHECK_COUNT];
        kernels_check(&kernels, results);
        /* The portable row kernels are themselves the reference, so only the portable matmuls are listed. */
        add_results(totals, isa_name(isa), results, isa == ISA_PORTABLE ? WEIGHT_TYPE_COUNT : CHECK_COUNT);
    }
    return !totals->failed || FAIL(err, "%zu of %zu kernels differ from the reference", totals->failed,
                                   totals->passed + totals->failed);
}

static bool check_cuda(CheckTotals *totals, Error *err) {
    CudaDevice device;
    CheckResult results[DEVICE_CHECK_COUNT];
    bool opened = device_open(&device, err), ok = opened && device_check_kernels(&device, results, err);
    if (opened)
        add_results(totals, "cuda", results, DEVICE_CHECK_COUNT);
    device_close(&device);
    return ok;
}

static int run(Call *call) {
    const char *backend = ((const CheckOptions *)call->options)->backend;
    bool cuda = backend && text_same_name(backend, "cuda");
    CheckTotals totals = {.out = &call->output};
    buf_printf(totals.out, "%-9s %-14s %6s %12s\n", "level", "kernel", "cases", "worst error");
    bool ok = cuda ? check_cuda(&totals, &call->error) : check_cpu(&totals, &call->error);
    if (!ok)
        return STATUS_ERROR;
    buf_printf(totals.out, "All %zu kernels match the reference.\n", totals.passed);
    return STATUS_OK;
}

const Command CHECK_COMMAND = {
    .name = "check",
    .summary = "test every kernel against the reference",
    .description = "Runs every kernel, at every level that this CPU supports or else on the GPU, on random\n"
                   "values and odd sizes. Exits with 2 if one differs from the reference.",
    .example = "  tokpace-engine check",
    .options = (const OptionGroup[]){{OWN, 0}, {0}},
    .options_size = sizeof(CheckOptions),
    .run = run,
};
