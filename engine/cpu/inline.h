/* Forces inlining and unrolling, for kernels that are compiled once for each value of a constant argument. A
 * build that only checks the kernels' results can define KERNELS_ROLLED, and compiles much faster. */
#pragma once

#if defined(KERNELS_ROLLED) || !defined(__OPTIMIZE__)
#define ALWAYS_INLINE static inline
#define UNROLLED
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#endif
