#include "engine/cpu/kernels.h"

#if defined(__aarch64__) && defined(__linux__)
#include <sys/auxv.h>
#endif

#include "common/base/text.h"

static const char *const NAMES[ISA_COUNT] = {"portable", "avx2", "avx512", "neon"};

const char *isa_name(Isa isa) {
    return NAMES[isa];
}

bool isa_is_supported(Isa isa) {
#ifdef __x86_64__
    /* These also ask whether the system saves the registers. Every CPU with AVX2 and FMA has F16C. */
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
    bool best = !name || text_same_name(name, "auto");
    for (int level = ISA_COUNT - 1; level >= 0; level--) {
        *isa = (Isa)level;
        if (best ? isa_is_supported(*isa) : text_same_name(name, NAMES[level]))
            return isa_is_supported(*isa) || FAIL(err, "this CPU cannot run the %s kernels", NAMES[level]);
    }
    Strings known = {0};
    for (Isa each = 0; each < ISA_COUNT; each++)
        strings_add(&known, NAMES[each]);
    text_unknown(err, "isa", name, &known);
    return false;
}

Kernels kernels_for(Isa isa) {
    Kernels kernels;
    kernels_fill_portable(&kernels);
#ifdef __x86_64__
    if (isa >= ISA_AVX2) {
        kernels_fill_avx2_products(&kernels);
        kernels_fill_avx2_rows(&kernels);
    }
    if (isa >= ISA_AVX512)
        kernels_fill_avx512_products(&kernels);
#elif defined(__aarch64__)
    if (isa == ISA_NEON)
        kernels_fill_neon_products(&kernels);
#else
    (void)isa;
#endif
    return kernels;
}
