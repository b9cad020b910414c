/* Runs a kernel's grid on fibres. Each lane runs alone until the next instruction of its whole warp, and each
 * warp until its next barrier. The order of the blocks, the warps and the lanes alternates, so a missing
 * barrier gives wrong results, also within a warp. */
#include <cstdio>
#include <cstdlib>
#include <cuda_runtime.h>
#include <sys/mman.h>
#include <ucontext.h>

dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace {

const unsigned LANES = 32, MOST_THREADS = 1024;
const size_t STACK_BYTES = 128 << 10;

enum State { AT_INSTRUCTION, AT_BARRIER, DONE };

struct Fibre {
    void *jump_buffer[5];
    State state;
    bool exists, has_awaited;
    WarpInstruction instruction;
    void *operands;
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

[[noreturn]] void undefined(const char *what) {
    fprintf(stderr, "undefined in CUDA: %s\n", what);
    abort();
}

void wait_as(State state) {
    if (!fibres[threadIdx.x].has_awaited)
        undefined("a thread that has not waited for the previous kernel");
    fibres[threadIdx.x].state = state;
    swap(&fibres[threadIdx.x], &scheduler, nullptr);
}

void fibre_main() {
    for (;;) {
        fibres[threadIdx.x].has_awaited = false;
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

void run_warp(unsigned first, unsigned lanes, bool backwards) {
    Fibre *warp = fibres + first;
    for (;;) {
        unsigned waiting = 0;
        for (unsigned i = 0; i < lanes; i++) {
            unsigned lane = backwards ? lanes - 1 - i : i;
            resume(first + lane);
            waiting += warp[lane].state == AT_INSTRUCTION;
        }
        if (!waiting)
            return;
        void *operands[LANES];
        for (unsigned lane = 0; lane < LANES; lane++) {
            if (waiting != LANES || warp[lane].instruction != warp->instruction)
                undefined("an instruction of a whole warp that not every lane has reached");
            operands[lane] = warp[lane].operands;
        }
        warp->instruction(operands);
    }
}

void run_block(unsigned threads, bool backwards) {
    unsigned warps = (threads + LANES - 1) / LANES;
    for (unsigned waiting = threads; waiting;) {
        for (unsigned i = 0; i < warps; i++) {
            unsigned first = (backwards ? warps - 1 - i : i) * LANES;
            run_warp(first, std::min(LANES, threads - first), backwards);
        }
        waiting = 0;
        for (unsigned thread = 0; thread < threads; thread++)
            waiting += fibres[thread].state == AT_BARRIER;
        if (waiting && waiting != threads)
            undefined("a barrier that not every thread has reached");
    }
}

struct Shuffle {
    float offered, received;
    int distance;
};

void shuffle(void *const *operands) {
    for (unsigned lane = 0; lane < LANES; lane++) {
        auto *own = (Shuffle *)operands[lane];
        own->received = ((Shuffle *)operands[lane ^ own->distance])->offered;
    }
}

} // namespace

void run_in_warp(WarpInstruction instruction, void *operands) {
    fibres[threadIdx.x].instruction = instruction;
    fibres[threadIdx.x].operands = operands;
    wait_as(AT_INSTRUCTION);
}

void await_previous_kernel() {
    fibres[threadIdx.x].has_awaited = true;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the names are CUDA's. */
void __syncthreads() {
    wait_as(AT_BARRIER);
}

void __syncwarp() {
    run_in_warp([](void *const *) {}, nullptr);
}

float __shfl_xor_sync(unsigned lanes, float value, int distance) {
    if (lanes != ~0U)
        undefined("a shuffle of part of a warp, which this layer does not run");
    Shuffle operands = {value, 0, distance};
    run_in_warp(shuffle, &operands);
    return operands.received;
}
/* NOLINTEND(bugprone-reserved-identifier) */

void run_grid(const std::function<void()> &kernel, dim3 blocks, unsigned threads) {
    /* Two of every three grids run backwards, so that no kernel of a repeated chain keeps one order. */
    static unsigned grids, blocks_run;
    current_kernel = &kernel;
    blockDim = dim3(threads);
    gridDim = blocks;
    bool backwards = grids++ % 3;
    for (unsigned count = blocks.x * blocks.y * blocks.z, i = 0; i < count; i++) {
        unsigned block = backwards ? count - 1 - i : i;
        blockIdx = dim3(block % blocks.x, block / blocks.x % blocks.y, block / blocks.x / blocks.y);
        run_block(threads, blocks_run++ % 2);
    }
}
