/* The thread pool. Each thread has a share of a job's chunks, which it takes from the front, so that it reads
 * memory as one stream. It then steals from the back of the others' shares. Threads take a lock only to sleep
 * or to wake sleepers. */
#include "engine/cpu/thread_pool.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdint.h>
#include <string.h>

#include "common/os/clock.h"
#include "common/util/alloc.h"
#include "engine/cpu/cache_line.h"

/* Workers spin for longer than sampling a token takes, so they stay awake during a generation. */
#define SPIN_NS (2 * NS_PER_MS)
/* A spinning thread yields its CPU every few microseconds. */
enum { SPINS_PER_YIELD = 256 };

/* A share's unclaimed chunks are one word: the first in its low half, and their number in its high half. */
#define ONE_CHUNK (UINT64_C(1) << 32)

typedef struct {
    _Atomic uint64_t share;
    ThreadPool *pool;
    size_t index;
    pthread_t thread;
    char padding[CACHE_LINE_BYTES];
} PoolWorker;

/* A job is done when all its chunks are done, even if some worker never saw it, so a descheduled worker
 * delays nothing. A worker reads the job's fields only after it has claimed a chunk, and until it finishes
 * that chunk they cannot change. */
struct ThreadPool {
    atomic_size_t unfinished;
    PoolTask *task;
    void *context;
    size_t count, grain;
    char padding[CACHE_LINE_BYTES];
    atomic_size_t sleepers;
    atomic_bool sleep_requested, closing;
    pthread_mutex_t mutex;
    pthread_cond_t wake;
    PoolWorker *workers; /* the first stands for the thread that submits jobs */
    size_t size, started;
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

/* Runs chunks of the owner's share until none is left, and returns how many. A claim waits for all the loads
 * before it, so the claims are large at first. They end small, which lets the threads finish together. */
static size_t run_share(ThreadPool *pool, size_t owner, size_t thread) {
    _Atomic uint64_t *share = &pool->workers[owner].share;
    size_t done = 0;
    for (uint64_t left = atomic_load(share); left >= ONE_CHUNK;) {
        size_t first = left % ONE_CHUNK, count = left / ONE_CHUNK, claim = (count + 2) / 3;
        if (!atomic_compare_exchange_weak(share, &left,
                                          left - claim * ONE_CHUNK + (owner == thread ? claim : 0)))
            continue;
        first += owner == thread ? 0 : count - claim;
        pool->task(pool->context, first * pool->grain, MIN((first + claim) * pool->grain, pool->count),
                   thread);
        done += claim;
        left = atomic_load(share);
    }
    return done;
}

static void run_chunks(ThreadPool *pool, size_t thread) {
    size_t done = 0;
    for (size_t i = 0; i < pool->size; i++)
        done += run_share(pool, (thread + i) % pool->size, thread);
    if (done)
        atomic_fetch_sub(&pool->unfinished, done);
}

static bool should_wake(PoolWorker *worker) {
    return atomic_load(&worker->share) >= ONE_CHUNK || atomic_load(&worker->pool->closing);
}

static void wait_for_work(PoolWorker *worker) {
    ThreadPool *pool = worker->pool;
    int64_t deadline_ns = 0;
    for (size_t spins = 1; !should_wake(worker); spins++) {
        relax(spins);
        if (spins == SPINS_PER_YIELD)
            deadline_ns = clock_now_ns() + SPIN_NS;
        if (!atomic_load(&pool->sleep_requested) && (spins % SPINS_PER_YIELD || clock_now_ns() < deadline_ns))
            continue;
        pthread_mutex_lock(&pool->mutex);
        atomic_fetch_add(&pool->sleepers, 1);
        if (!should_wake(worker))
            pthread_cond_wait(&pool->wake, &pool->mutex);
        atomic_fetch_sub(&pool->sleepers, 1);
        pthread_mutex_unlock(&pool->mutex);
        /* Return even if the job that woke this worker is already over: the next job is then near, so spin
         * again. */
        return;
    }
}

static void *worker_main(void *argument) {
    PoolWorker *worker = argument;
    while (!atomic_load(&worker->pool->closing)) {
        wait_for_work(worker);
        run_chunks(worker->pool, worker->index);
    }
    return NULL;
}

static void wake_sleepers(ThreadPool *pool) {
    if (!atomic_load(&pool->sleepers))
        return;
    pthread_mutex_lock(&pool->mutex);
    pthread_cond_broadcast(&pool->wake);
    pthread_mutex_unlock(&pool->mutex);
}

ThreadPool *pool_new(size_t threads, Error *err) {
    ThreadPool *pool = xcalloc(1, sizeof *pool);
    pthread_mutex_init(&pool->mutex, NULL);
    pthread_cond_init(&pool->wake, NULL);
    pool->workers = xcalloc(threads, sizeof *pool->workers);
    pool->size = threads;
    for (pool->started = 1; pool->started < threads; pool->started++) {
        PoolWorker *worker = &pool->workers[pool->started];
        worker->pool = pool;
        worker->index = pool->started;
        int failure = pthread_create(&worker->thread, NULL, worker_main, worker);
        if (failure) {
            error_set(err, "cannot start %zu threads: %s", threads, strerror(failure));
            pool_free(pool);
            return NULL;
        }
    }
    return pool;
}

size_t pool_size(const ThreadPool *pool) {
    return pool->size;
}

void pool_for(ThreadPool *pool, size_t count, size_t grain, PoolTask *task, void *context) {
    if (count <= grain) {
        task(context, 0, count, 0);
        return;
    }
    if (atomic_load(&pool->sleep_requested))
        atomic_store(&pool->sleep_requested, false);
    pool->task = task;
    pool->context = context;
    pool->count = count;
    pool->grain = grain;
    size_t chunks = divide_up(count, grain);
    atomic_store_explicit(&pool->unfinished, chunks, memory_order_relaxed);
    for (size_t i = pool->size, end = chunks; i--;) {
        size_t first = divide_up(chunks * i, pool->size);
        atomic_store(&pool->workers[i].share, first + (end - first) * ONE_CHUNK);
        end = first;
    }
    wake_sleepers(pool);
    run_chunks(pool, 0);
    for (size_t spins = 1; atomic_load(&pool->unfinished); spins++)
        relax(spins);
}

void pool_sleep(ThreadPool *pool) {
    atomic_store(&pool->sleep_requested, true);
}

void pool_free(ThreadPool *pool) {
    if (!pool)
        return;
    atomic_store(&pool->closing, true);
    wake_sleepers(pool);
    for (size_t i = 1; i < pool->started; i++)
        pthread_join(pool->workers[i].thread, NULL);
    pthread_mutex_destroy(&pool->mutex);
    pthread_cond_destroy(&pool->wake);
    free(pool->workers);
    free(pool);
}
