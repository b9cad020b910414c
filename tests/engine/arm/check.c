/* A small version of `tokpace-engine check` for the NEON kernels. It can be cross-compiled without the
 * libraries that the whole program needs. */
#include <stdio.h>

#include "engine/cpu/check.h"

int main(void) {
    Isa isa;
    Error err;
    if (!isa_choose(NULL, &isa, &err))
        return 2;
    Kernels kernels = kernels_for(isa);
    CheckResult results[CHECK_COUNT];
    kernels_check(&kernels, results);
    for (size_t i = 0; i < CHECK_COUNT; i++)
        printf("%s %s %s\n", isa_name(isa), results[i].kernel, results[i].passed ? "ok" : "WRONG");
    return 0;
}
