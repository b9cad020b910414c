/* The one function of frame_names.h that needs libiberty. */
#include <demangle.h>
#include <stdlib.h>

#include "common/util/regex.h"
#include "harness/profile/frame_names.h"

static void add_piece(const char *piece, size_t length, void *name) {
    buf_add(name, piece, length);
}

/* cplus_demangle would do this in one call, but it brings libiberty's own xcalloc with it. Rust goes first,
 * since its older symbols are also valid C++. */
static char *demangle(const char *symbol) {
    Buf name = {0};
    if (rust_demangle_callback(symbol, DMGL_NO_OPTS, add_piece, &name) && name.length)
        return buf_take(&name);
    buf_clear(&name);
    if (cplus_demangle_v3_callback(symbol, DMGL_ANSI, add_piece, &name) && name.length)
        return buf_take(&name);
    buf_release(&name);
    return NULL;
}

char *frame_name_of_symbol(const char *symbol) {
    static Regex suffix = {.pattern =
                               "(\\.(isra|constprop|part|lto_priv|llvm|_omp_fn)\\.\\d+|\\.cold(\\.\\d+)?"
                               "|\\.localalias|\\.abi0)+$|@@?[A-Z][\\w.]*$"};
    char *bare = regex_replace(&suffix, symbol, ""), *demangled = demangle(bare);
    /* glibc has a version of some functions for each instruction set, as in __memset_avx2_unaligned. */
    static Regex version = {.pattern = "^__([a-z0-9]+)_(fma|avx|s?sse|evex|erms|sve|a?simd|generic)\\w*$"};
    RegexMatch match;
    if (!demangled && regex_search(&version, bare, &match))
        demangled = regex_group_copy(&match, 1);
    if (!demangled)
        return frame_name_clean(bare);
    free(bare);
    return frame_name_clean(demangled);
}
