/* For kernels that are compiled once for each constant argument. Builds that only check them can define
 * KERNELS_ROLLED, and compile far sooner. */
#pragma once

#if defined(KERNELS_ROLLED) || !defined(__OPTIMIZE__)
#define ALWAYS_INLINE static inline
#define UNROLLED
#else
#define ALWAYS_INLINE static inline __attribute__((always_inline))
#define UNROLLED _Pragma("GCC unroll 16")
#endif
