/* Detects the CPU's instruction sets, and builds the table of kernels for one of them. */
#include "engine/cpu/kernels.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "common/util/choice.h"
#include "common/util/text.h"

static const char *const NAMES[ISA_COUNT] = {"portable", "avx2", "avx512", "neon"};

const char *isa_name(Isa isa) {
    return NAMES[isa];
}

bool isa_is_supported(Isa isa) {
#ifdef __x86_64__
    /* These builtins also check that the operating system saves the wide registers. F16C needs no check,
     * because every CPU with AVX2 and FMA has it. */
    bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    if (isa == ISA_AVX2)
        return avx2;
    if (isa == ISA_AVX512)
        return avx2 && __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
               __builtin_cpu_supports("avx512vnni");
#elif defined(__aarch64__) && defined(__linux__)
    if (isa == ISA_NEON)
        return getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#elif defined(__aarch64__) && defined(__APPLE__)
    if (isa == ISA_NEON)
        return true;
#endif
    return isa == ISA_PORTABLE;
}

bool isa_choose(const char *name, Isa *isa, Error *err) {
    size_t level = ISA_COUNT - 1;
    if (!name || text_same_name(name, "auto"))
        while (!isa_is_supported((Isa)level))
            level--;
    else if (!choice_in_list("isa", name, NAMES, ISA_COUNT, &level, err))
        return false;
    *isa = (Isa)level;
    return isa_is_supported(*isa) || FAIL(err, "this CPU cannot run the %s kernels", NAMES[level]);
}

Kernels kernels_for(Isa isa) {
    Kernels kernels;
    kernels_fill_portable(&kernels);
#ifdef __x86_64__
    if (isa >= ISA_AVX2) {
        kernels_fill_avx2_matmul(&kernels);
        kernels_fill_avx2_rows(&kernels);
    }
    if (isa >= ISA_AVX512) {
        kernels_fill_avx512_matmul(&kernels);
        kernels_fill_avx512_rows(&kernels);
    }
#elif defined(__aarch64__)
    if (isa == ISA_NEON)
        kernels_fill_neon_matmul(&kernels);
#else
    (void)isa;
#endif
    return kernels;
}
