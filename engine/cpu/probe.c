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
/* One stream alone does not keep a core's share of the memory controller busy. */
enum { STREAMS = 4, STREAM_WORDS = CHUNK_WORDS / STREAMS, AHEAD_WORDS = 128 };
/* Several times the cache that so many threads can reach. */
enum { LEAST_CHUNKS = 256, CHUNKS_PER_THREAD = 32 };
/* A trial of the int8 rate takes a few milliseconds at best, and so can fall between two interruptions. */
enum { ROUNDS = 1 << 15, BATCHES_PER_THREAD = 32 };

typedef struct {
    uint64_t *words;
    int32_t (*peak)(size_t rounds);
    atomic_uint_fast64_t sink;
} Work;

static int32_t peak_portable(size_t rounds) {
    int8_t values[2 * PEAK_PRODUCTS];
    for (size_t i = 0; i < sizeof values; i++)
        values[i] = (int8_t)((i + rounds) & 63);
    int32_t total = 0;
    for (size_t round = 0; round < rounds; round++) {
        const int8_t *inputs = values + round % 8 * 64;
        int32_t sum = 0;
        for (size_t i = 0; i < PEAK_PRODUCTS; i++)
            sum += values[i] * inputs[i];
        total ^= sum;
    }
    return total;
}

/* Untouched pages are all one page of zeros, and a hypervisor may merge pages that are alike. */
static void fill(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    for (size_t i = begin * CHUNK_WORDS; i < end * CHUNK_WORDS; i += LINE_WORDS)
        ((Work *)context)->words[i] = i;
}

/* A word of each cache line brings in all of it, so the rate is the memory's whatever the instruction set. */
static void read_chunks(void *context, size_t begin, size_t end, size_t thread) {
    Work *work = context;
    uint64_t sum = thread;
    for (size_t chunk = begin; chunk < end; chunk++)
        for (size_t i = 0; i < STREAM_WORDS; i += LINE_WORDS) {
            UNROLLED
            for (size_t stream = 0; stream < STREAMS; stream++) {
                const uint64_t *words = work->words + chunk * CHUNK_WORDS + stream * STREAM_WORDS;
                __builtin_prefetch(words + (i + AHEAD_WORDS) % STREAM_WORDS);
                sum += words[i];
            }
        }
    work->sink += sum;
}

static void multiply(void *context, size_t begin, size_t end, size_t thread) {
    (void)thread;
    Work *work = context;
    work->sink += (uint32_t)work->peak((end - begin) * ROUNDS);
}

/* In items a nanosecond. */
static double best_rate(Pool *pool, size_t count, PoolTask *task, Work *work, double seconds) {
    double best = 0;
    int64_t now_ns = clock_now_ns(), until_ns = now_ns + s_to_ns(seconds);
    do {
        int64_t began_ns = now_ns;
        pool_for(pool, count, 1, task, work);
        now_ns = clock_now_ns();
        best = fmax(best, (double)count / (double)MAX(now_ns - began_ns, 1));
    } while (now_ns < until_ns);
    return best;
}

bool probe_measure(Probe *probe, Isa isa, size_t threads, double seconds, Error *err) {
    size_t chunks = MAX(LEAST_CHUNKS, CHUNKS_PER_THREAD * threads), room = host_available_bytes() / 2;
    chunks = room ? MIN(chunks, divide_up(room, CHUNK_BYTES)) : chunks;
    PageBlock pages = {0};
    if (!page_alloc(&pages, chunks * CHUNK_BYTES, "the probe's buffer", err))
        return false;
    page_prefer_huge(&pages);
    Work work = {pages.data, peak_portable, 0};
#ifdef __x86_64__
    work.peak = isa == ISA_AVX512 ? peak_avx512 : isa == ISA_AVX2 ? peak_avx2 : peak_portable;
#else
    (void)isa;
#endif
    Pool *pool = pool_new(threads, err);
    bool ok = pool != NULL;
    if (ok) {
        pool_for(pool, chunks, 1, fill, &work);
        probe->buffer_bytes = chunks * CHUNK_BYTES;
        probe->bandwidth_gbs = CHUNK_BYTES * best_rate(pool, chunks, read_chunks, &work, 0.7 * seconds);
        probe->int8_gops = 2.0 * ROUNDS * PEAK_PRODUCTS *
                           best_rate(pool, BATCHES_PER_THREAD * threads, multiply, &work, 0.3 * seconds);
        pool_free(pool);
    }
    page_free(&pages);
    return ok;
}
