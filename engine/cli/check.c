#include "engine/cpu/check.h"
#include "engine/cli/commands.h"

static int run(Call *call) {
    size_t passed = 0, failed = 0;
    buf_printf(&call->output, "%-9s %-13s %6s %12s\n", "level", "kernel", "cases", "worst error");
    for (Isa isa = 0; isa < ISA_COUNT; isa++) {
        if (!isa_is_supported(isa)) {
            buf_printf(&call->output, "%-9s skipped: this CPU does not have it\n", isa_name(isa));
            continue;
        }
        Kernels kernels = kernels_for(isa);
        CheckResult results[CHECK_COUNT];
        kernels_check(&kernels, results);
        /* The portable row kernels are the reference, so there is nothing to hold them to. */
        size_t count = isa == ISA_PORTABLE ? WEIGHT_TYPE_COUNT : CHECK_COUNT;
        for (const CheckResult *result = results; result < results + count; result++) {
            buf_printf(&call->output, "%-9s %-13s %6zu %12.1e  %s\n", isa_name(isa), result->kernel,
                       result->cases, result->worst_error, result->passed ? "ok" : "WRONG");
            passed += result->passed;
            failed += !result->passed;
        }
    }
    if (failed)
        return status_of(
            FAIL(&call->error, "%zu of %zu kernels differ from the reference", failed, passed + failed));
    buf_printf(&call->output, "All %zu kernels match the reference.\n", passed);
    return STATUS_OK;
}

const Command CHECK_COMMAND = {
    .name = "check",
    .summary = "test every kernel against the reference",
    .description = "Runs every kernel, at every level that this CPU supports, on random and extreme values\n"
                   "and odd sizes. Exits with 2 if one differs from the reference.",
    .example = "  tokpace-engine check",
    .run = run,
};
