#include "harness/profile/frame_names.h"

#include <string.h>

#include "common/util/alloc.h"
#include "common/util/path.h"
#include "common/util/regex.h"
#include "common/util/utf8.h"

/* The name of an instance of a C++ template can fill pages. */
enum { LONGEST_NAME = 240 };

char *frame_name_clean(char *name) {
    Buf valid = {0}, printable = {0};
    size_t length = strlen(name);
    utf8_add_valid(&valid, name, MIN(length, LONGEST_NAME), false);
    utf8_add_printable(&printable, buf_text(&valid), "");
    buf_puts(&printable, length > LONGEST_NAME ? "..." : length ? "" : "[unknown]");
    for (size_t i = 0; i < printable.length; i++)
        if (printable.data[i] == ';')
            printable.data[i] = ',';
    buf_release(&valid);
    free(name);
    return buf_take(&printable);
}

char *frame_name_of_file(const char *path) {
    static Regex version = {.pattern = "(?<=\\.so)(\\.\\d+)+$"};
    char *bare = regex_replace(&version, path_name(path), ""), *name = xprintf("[%s]", bare);
    free(bare);
    return frame_name_clean(name);
}

FrameKind frame_kind(const char *name, const char *path) {
    /* An OpenMP runtime does almost nothing but wait for the other threads. */
    static Regex spinning_file = {.pattern = "^lib(gomp|iomp5|omp)[-.]"};
    static Regex spinning_name = {
        .pattern = "^(ggml_barrier|ggml_thread_cpu_relax|ggml_graph_compute_(poll|check)_for_work"
                   "|blas_thread_server|(__)?sched_yield|pthread_spin_lock|_mm_pause|cpu_relax"
                   "|runtime\\.(procyield\\w*|osyield)|core::hint::spin_loop)$"
                   "|^(__kmp_.*(wait|barrier|yield)|gomp_.*barrier|GOMP_barrier|rayon_core::sleep::)"};
    static Regex runtime_file = {
        .pattern =
            "^(lib(c|m|mvec|dl|rt|pthread|stdc\\+\\+|c\\+\\+|c\\+\\+abi|gcc_s|jemalloc|tcmalloc|mimalloc)"
            "(-[\\d.]+)?\\.so|ld-(linux|musl)|libstd-\\w+\\.so|(lib)?python[\\d.]*(\\.so|$)|vdso$)"};
    static Regex runtime_name = {
        .pattern = "^(<?(std|core|alloc|__gnu_cxx|hashbrown)::|(runtime|fmt|strconv|sort|slices|math)\\."
                   "|internal/|operator (new|delete)|__rust_|\\[plt\\])"};
    const char *file = path_name(path);
    if (regex_search(&spinning_file, file, NULL) || regex_search(&spinning_name, name, NULL))
        return FRAME_SPIN;
    bool is_runtime = regex_search(&runtime_file, file, NULL) || regex_search(&runtime_name, name, NULL);
    return is_runtime ? FRAME_RUNTIME : FRAME_CODE;
}
