/* Runs a kernel's grid on fibres. Each warp runs alone until its next barrier, and the order of the warps
 * alternates between blocks, so a missing barrier gives wrong results. */
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <sys/mman.h>
#include <ucontext.h>

dim3 threadIdx, blockIdx, blockDim;

namespace {

const unsigned LANES = 32, MOST_THREADS = 1024;
const size_t STACK_BYTES = 128 << 10;

enum State { READY, AT_SHUFFLE, AT_BARRIER, DONE };

struct Fibre {
    void *jump_buffer[5];
    bool exists;
    State state;
    float offered, received;
    int distance;
};

Fibre fibres[MOST_THREADS], scheduler;
const std::function<void()> *current_kernel;

/* Fibres switch with longjmp, because swapcontext makes a system call and a forward pass switches millions of
 * times. The sanitizer must not see these jumps, or it would treat the fibres' stacks as abandoned. */
__attribute__((noinline, no_sanitize("address", "undefined"))) void jump(void **jump_buffer) {
    __builtin_longjmp(jump_buffer, 1);
}

/* `jump` is called through a pointer, so that the compiler cannot tell that it never returns. */
void (*volatile const JUMP)(void **) = jump;

__attribute__((noinline, no_sanitize("address", "undefined"))) void swap(Fibre *from, Fibre *to,
                                                                         ucontext_t *start) {
    if (__builtin_setjmp(from->jump_buffer))
        return;
    if (start)
        setcontext(start);
    JUMP(to->jump_buffer);
}

void wait_as(State state) {
    fibres[threadIdx.x].state = state;
    swap(&fibres[threadIdx.x], &scheduler, nullptr);
}

void fibre_main() {
    for (;;) {
        (*current_kernel)();
        wait_as(DONE);
    }
}

void resume(unsigned thread) {
    static ucontext_t start;
    Fibre *fibre = &fibres[thread];
    bool is_new = !fibre->exists;
    if (is_new) {
        getcontext(&start);
        start.uc_stack.ss_sp =
            mmap(nullptr, STACK_BYTES, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        start.uc_stack.ss_size = STACK_BYTES;
        makecontext(&start, fibre_main, 0);
        fibre->exists = true;
    }
    threadIdx.x = thread;
    swap(&scheduler, fibre, is_new ? &start : nullptr);
}

[[noreturn]] void undefined(const char *what) {
    fprintf(stderr, "undefined in CUDA: %s\n", what);
    abort();
}

void run_warp(unsigned first, unsigned lanes) {
    Fibre *warp = fibres + first;
    for (;;) {
        unsigned shuffling = 0;
        for (unsigned lane = 0; lane < lanes; lane++) {
            if (warp[lane].state == READY)
                resume(first + lane);
            shuffling += warp[lane].state == AT_SHUFFLE;
        }
        if (!shuffling)
            return;
        if (shuffling != LANES)
            undefined("a shuffle that not every lane has reached");
        for (unsigned lane = 0; lane < LANES; lane++) {
            warp[lane].received = warp[lane ^ warp[lane].distance].offered;
            warp[lane].state = READY;
        }
    }
}

void run_block(unsigned threads, bool backwards) {
    unsigned warps = (threads + LANES - 1) / LANES;
    for (unsigned waiting = threads; waiting;) {
        for (unsigned thread = 0; thread < threads; thread++)
            fibres[thread].state = READY;
        for (unsigned i = 0; i < warps; i++) {
            unsigned first = (backwards ? warps - 1 - i : i) * LANES;
            run_warp(first, std::min(LANES, threads - first));
        }
        waiting = 0;
        for (unsigned thread = 0; thread < threads; thread++)
            waiting += fibres[thread].state == AT_BARRIER;
        if (waiting && waiting != threads)
            undefined("a barrier that not every thread has reached");
    }
}

} // namespace

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's. */
void __syncthreads() {
    wait_as(AT_BARRIER);
}

float __shfl_xor_sync(unsigned lanes, float value, int distance) {
    if (lanes != ~0U)
        undefined("a shuffle of part of a warp, which this layer does not run");
    Fibre *fibre = &fibres[threadIdx.x];
    fibre->offered = value;
    fibre->distance = distance;
    wait_as(AT_SHUFFLE);
    return fibre->received;
}
/* NOLINTEND(bugprone-reserved-identifier) */

void run_grid(const std::function<void()> &kernel, dim3 blocks, unsigned threads) {
    static bool backwards;
    current_kernel = &kernel;
    blockDim = dim3(threads);
    for (blockIdx.y = 0; blockIdx.y < blocks.y; blockIdx.y++)
        for (blockIdx.x = 0; blockIdx.x < blocks.x; blockIdx.x++)
            run_block(threads, backwards = !backwards);
}
