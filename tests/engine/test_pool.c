/* Tests the thread pool with spinning, sleeping and starting workers. */
#include <unistd.h>

#include "engine/cpu/thread_pool.h"
#include "tests/support/support.h"

static void count_visits(void *visits, size_t begin, size_t end, size_t thread) {
    for (size_t i = begin; i < end; i++)
        ((size_t *)visits)[i] += thread < 5;
}

TEST(the_pool_does_each_item_once_awake_or_asleep) {
    enum { ITEMS = 97, JOBS = 20000 };
    size_t visits[ITEMS] = {0};
    ThreadPool *pool = pool_new(5, &err);
    for (size_t job = 0; job < JOBS; job++) {
        pool_for(pool, ITEMS, 1 + job % 100, count_visits, visits);
        if (job % 7 == 0)
            pool_sleep(pool);
        if (job % 2000 == 0)
            usleep(20000);
    }
    pool_free(pool);
    for (size_t i = 0; i < ITEMS; i++)
        assert_int_equal(visits[i], JOBS);
}

TEST(a_pool_can_be_freed_while_its_workers_start_spin_or_sleep) {
    size_t visits[8] = {0};
    for (unsigned attempt = 0; attempt < 60; attempt++) {
        ThreadPool *pool = pool_new(1 + attempt % 5, &err);
        if (attempt % 2)
            pool_for(pool, COUNT_OF(visits), 1, count_visits, visits);
        if (attempt % 3 == 0)
            pool_sleep(pool);
        usleep(attempt % 4 * 1500);
        pool_free(pool);
    }
    for (size_t i = 0; i < COUNT_OF(visits); i++)
        assert_int_equal(visits[i], 30);
}

RUN_TESTS(T(the_pool_does_each_item_once_awake_or_asleep),
          T(a_pool_can_be_freed_while_its_workers_start_spin_or_sleep))
