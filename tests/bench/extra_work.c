/* A library to preload into another ggml engine, such as llama-server or Ollama, to slow it by a known
 * amount. After computing each graph, the thread spins for PLANT_PCT percent of the CPU time that it spent on
 * the graph. */
#include <dlfcn.h>
#include <link.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

typedef int Compute(void *graph, void *plan);

static Compute *real_compute;

/* This clock stops while the process is frozen, as real work does. */
static double thread_seconds(void) {
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* ggml loads its CPU back end with local symbols, so RTLD_NEXT would not find the real function. */
static int find_back_end(struct dl_phdr_info *library, __attribute__((unused)) size_t size, void *name) {
    *(const char **)name = library->dlpi_name;
    return strstr(library->dlpi_name, "libggml-cpu") != NULL;
}

int ggml_graph_compute(void *graph, void *plan) {
    const char *pct = getenv("PLANT_PCT"), *name = NULL;
    if (!real_compute && dl_iterate_phdr(find_back_end, (void *)&name))
        real_compute = (Compute *)dlsym(dlopen(name, RTLD_NOW | RTLD_NOLOAD), "ggml_graph_compute");
    if (!real_compute)
        abort();
    double began_s = thread_seconds();
    int status = real_compute(graph, plan);
    double until_s = began_s + (thread_seconds() - began_s) * (1 + (pct ? strtod(pct, NULL) : 0) / 100);
    while (thread_seconds() < until_s)
        continue;
    return status;
}
