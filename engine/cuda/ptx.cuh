/* The instructions that CUDA C++ has no function for. The tests' emulation has its own version of each. */
#pragma once

#define UNROLLED _Pragma("unroll")
#define UNROLLED_BY_8 _Pragma("unroll 8")
#define NOT_UNROLLED _Pragma("unroll 1")

/* The whole warp adds A (16 x 16) times B (16 x 8) to C (16 x 8) on the tensor cores. A and B hold pairs of
 * F16. With G = lane / 4 and T = 2 * (lane % 4), a lane's parts are:
 *
 *   a   A[G][T, T+1]   A[G+8][T, T+1]   A[G][T+8, T+9]   A[G+8][T+8, T+9]
 *   b   B[T, T+1][G]   B[T+8, T+9][G]
 *   c   C[G][T]        C[G][T+1]        C[G+8][T]        C[G+8][T+1] */
__device__ static __forceinline__ void mma_16x8x16(float *c, uint4 a, uint2 b) {
#if __CUDA_ARCH__ >= 800
    asm volatile("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 "
                 "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
                 : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                 : "r"(a.x), "r"(a.y), "r"(a.z), "r"(a.w), "r"(b.x), "r"(b.y));
#else
    UNROLLED
    for (int half = 0; half < 2; half++)
        asm volatile("mma.sync.aligned.m16n8k8.row.col.f32.f16.f16.f32 "
                     "{%0, %1, %2, %3}, {%4, %5}, {%6}, {%0, %1, %2, %3};"
                     : "+f"(c[0]), "+f"(c[1]), "+f"(c[2]), "+f"(c[3])
                     : "r"(half ? a.z : a.x), "r"(half ? a.w : a.y), "r"(half ? b.y : b.x));
#endif
}

__device__ static __forceinline__ void prefetch_to_l2(const void *at) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(__cvta_generic_to_global(at)));
}

/* Every thread of every kernel must call this before it touches memory. From Hopper on, a kernel is launched
 * while the one before it runs. This waits until that one has ended, and then lets the next be launched.
 * The compiler may move a load through __restrict__ or __ldg above this wait, so the kernels use neither. */
__device__ static __forceinline__ void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}
