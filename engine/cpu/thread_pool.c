#include "engine/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/util/alloc.h"

/* Longer than the sampling between two tokens, so that workers stay awake through a generation. */
#define SPIN_NS (2 * NS_PER_MS)
/* A few microseconds of spinning between offers of the CPU to another thread. */
enum { SPINS_PER_YIELD = 256, CACHE_LINE = 64 };

typedef struct {
    Pool *pool;
    size_t index;
    pthread_t thread;
} Worker;

/* A job is done when its chunks are, not when every worker has seen it, so a worker that has lost its CPU
 * holds nothing up. The job's fields are read only after claiming a chunk, when they cannot change. */
struct Pool {
    atomic_size_t unclaimed, unfinished;
    PoolTask *task;
    void *context;
    size_t count, grain, chunks;
    char apart[CACHE_LINE];
    atomic_size_t sleepers;
    atomic_bool resting, closing;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    Worker *workers;
    size_t size;
};

static void relax(size_t spins) {
    if (spins % SPINS_PER_YIELD == 0)
        sched_yield();
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("yield");
#endif
}

static void work(Pool *pool, size_t thread) {
    for (size_t left = atomic_load(&pool->unclaimed); left;) {
        if (!atomic_compare_exchange_weak(&pool->unclaimed, &left, left - 1))
            continue;
        size_t begin = (pool->chunks - left) * pool->grain;
        pool->task(pool->context, begin, MIN(begin + pool->grain, pool->count), thread);
        atomic_fetch_sub(&pool->unfinished, 1);
        left = atomic_load(&pool->unclaimed);
    }
}

static bool has_news(Pool *pool) {
    return atomic_load(&pool->unclaimed) || atomic_load(&pool->closing);
}

static void await_news(Pool *pool) {
    int64_t deadline_ns = 0;
    for (size_t spins = 1; !has_news(pool); spins++) {
        relax(spins);
        if (spins == SPINS_PER_YIELD)
            deadline_ns = clock_now_ns() + SPIN_NS;
        if (!atomic_load(&pool->resting) && (spins % SPINS_PER_YIELD || clock_now_ns() < deadline_ns))
            continue;
        pthread_mutex_lock(&pool->mutex);
        atomic_fetch_add(&pool->sleepers, 1);
        if (!has_news(pool))
            pthread_cond_wait(&pool->wake, &pool->mutex);
        atomic_fetch_sub(&pool->sleepers, 1);
        pthread_mutex_unlock(&pool->mutex);
        /* The job that woke us may be over already, and the next is then near: spin again. */
        return;
    }
}

static void *worker_main(void *argument) {
    const Worker *worker = argument;
    while (!atomic_load(&worker->pool->closing)) {
        await_news(worker->pool);
        work(worker->pool, worker->index);
    }
    return NULL;
}

static void wake_sleepers(Pool *pool) {
    if (!atomic_load(&pool->sleepers))
        return;
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->mutex);
}

Pool *pool_new(size_t threads, Error *err) {
    Pool *pool = xcalloc(1, sizeof *pool);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);
    pool->workers = xcalloc(threads, sizeof *pool->workers);
    for (pool->size = 1; pool->size < threads; pool->size++) {
        Worker *worker = &pool->workers[pool->size];
        *worker = (Worker){.pool = pool, .index = pool->size};
        int failure = pthread_create(&worker->thread, NULL, worker_main, worker);
        if (failure) {
            error_set(err, "cannot start %zu threads: %s", threads, strerror(failure));
            pool_free(pool);
            return NULL;
        }
    }
    return pool;
}

size_t pool_size(const Pool *pool) {
    return pool->size;
}

void pool_for(Pool *pool, size_t count, size_t grain, PoolTask *task, void *context) {
    if (count <= grain) {
        task(context, 0, count, 0);
        return;
    }
    if (atomic_load(&pool->resting))
        atomic_store(&pool->resting, false);
    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->grain = grain;
    pool->chunks = divide_up(count, grain);
    atomic_store_explicit(&pool->unfinished, pool->chunks, memory_order_relaxed);
    atomic_store(&pool->unclaimed, pool->chunks);
    wake_sleepers(pool);
    work(pool, 0);
    for (size_t spins = 1; atomic_load(&pool->unfinished); spins++)
        relax(spins);
}

void pool_rest(Pool *pool) {
    atomic_store(&pool->resting, true);
}

void pool_free(Pool *pool) {
    if (!pool)
        return;
    atomic_store(&pool->closing, true);
    wake_sleepers(pool);
    for (size_t i = 1; i < pool->size; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_mutex_destroy(&pool->mutex);
    pthread_cond_destroy(&pool->wake);
    free(pool->workers);
    free(pool);
}
