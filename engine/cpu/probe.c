/* The read loop and the multiply loop that the probe times. */
#include "engine/cpu/probe.h"

#include <math.h>
#include <stdatomic.h>

#include "common/os/clock.h"
#include "common/os/host.h"
#include "common/os/page_alloc.h"
#include "common/util/alloc.h"
#include "engine/cpu/inline.h"
#include "engine/cpu/thread_pool.h"

enum { CHUNK_BYTES = 2 << 20, CHUNK_WORDS = CHUNK_BYTES / 8, LINE_WORDS = 8 };
/* A single stream of reads cannot use all the memory bandwidth that one core can get. */
enum { STREAMS = 4, STREAM_WORDS = CHUNK_WORDS / STREAMS, AHEAD_WORDS = 128 };
/* The buffer is several times as large as the caches that the threads can use. */
enum { LEAST_CHUNKS = 256, CHUNKS_PER_THREAD = 32 };
/* One repetition of the int8 loop takes a few milliseconds, so some repetitions run without being
 * interrupted. */
enum { ITERATIONS = 1 << 15, BATCHES_PER_THREAD = 32 };

typedef struct {
    uint64_t *words;
    int32_t (*peak)(size_t iterations);
    atomic_uint_fast64_t sink;
} ProbeJob;

static int32_t peak_portable(size_t iterations) {
    int8_t values[2 * PEAK_MULTIPLY_ADDS];
    for (size_t i = 0; i < sizeof values; i++)
        values[i] = (int8_t)((i + iterations) & 63);
    int32_t total = 0;
    for (size_t iteration = 0; iteration < iterations; iteration++) {
        const int8_t *inputs = values + iteration % 8 * 64;
        int32_t sum = 0;
        for (size_t i = 0; i < PEAK_MULTIPLY_ADDS; i++)
            sum += values[i] * inputs[i];
        total ^= sum;
    }
    return total;
}

/* Writes different contents to every page. Untouched pages would all map to one page of zeros, and a
 * hypervisor may merge identical pages. */
static void fill(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    for (size_t i = begin * CHUNK_WORDS; i < end * CHUNK_WORDS; i += LINE_WORDS)
        ((ProbeJob *)context)->words[i] = i;
}

/* Reads one word of each cache line. That loads the whole line, so the rate depends on the memory and not on
 * the instruction set. */
static void read_chunks(void *context, size_t begin, size_t end, size_t thread) {
    ProbeJob *job = context;
    uint64_t sum = thread;
    for (size_t chunk = begin; chunk < end; chunk++)
        for (size_t i = 0; i < STREAM_WORDS; i += LINE_WORDS) {
            UNROLLED
            for (size_t stream = 0; stream < STREAMS; stream++) {
                const uint64_t *words = job->words + chunk * CHUNK_WORDS + stream * STREAM_WORDS;
                __builtin_prefetch(words + (i + AHEAD_WORDS) % STREAM_WORDS);
                sum += words[i];
            }
        }
    job->sink += sum;
}

static void multiply(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    ProbeJob *job = context;
    job->sink += (uint32_t)job->peak((end - begin) * ITERATIONS);
}

/* Repeats the task for `seconds`, and returns its best rate in items per nanosecond. */
static double best_rate(ThreadPool *pool, size_t count, PoolTask *task, ProbeJob *job, double seconds) {
    double best = 0;
    int64_t now_ns = clock_now_ns(), until_ns = now_ns + s_to_ns(seconds);
    do {
        int64_t began_ns = now_ns;
        pool_for(pool, count, 1, task, job);
        now_ns = clock_now_ns();
        best = fmax(best, (double)count / (double)MAX(now_ns - began_ns, 1));
    } while (now_ns < until_ns);
    return best;
}

bool probe_measure(ProbeResult *probe, Isa isa, size_t threads, double seconds, Error *err) {
    size_t chunks = MAX(LEAST_CHUNKS, CHUNKS_PER_THREAD * threads), spare_bytes = host_available_bytes() / 2;
    chunks = spare_bytes ? MIN(chunks, divide_up(spare_bytes, CHUNK_BYTES)) : chunks;
    PageBlock pages = {0};
    if (!page_alloc(&pages, chunks * CHUNK_BYTES, "the probe's buffer", err))
        return false;
    page_prefer_huge(&pages);
    ProbeJob job = {pages.data, peak_portable, 0};
#ifdef __x86_64__
    if (isa == ISA_AVX512)
        job.peak = peak_avx512;
    else if (isa == ISA_AVX2)
        job.peak = peak_avx2;
#else
    (void)isa;
#endif
    ThreadPool *pool = pool_new(threads, err);
    bool ok = pool != NULL;
    if (ok) {
        pool_for(pool, chunks, 1, fill, &job);
        probe->buffer_bytes = chunks * CHUNK_BYTES;
        probe->bandwidth_gbs = CHUNK_BYTES * best_rate(pool, chunks, read_chunks, &job, 0.7 * seconds);
        probe->int8_gops = 2.0 * ITERATIONS * PEAK_MULTIPLY_ADDS *
                           best_rate(pool, BATCHES_PER_THREAD * threads, multiply, &job, 0.3 * seconds);
        pool_free(pool);
    }
    page_free(&pages);
    return ok;
}
