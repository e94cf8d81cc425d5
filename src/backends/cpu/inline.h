/* Loops are written once, and specialised by the constants that they are inlined with. */
#pragma once

#define INLINE static inline __attribute__((always_inline))
#if defined(__SANITIZE_ADDRESS__) /* unrolling every check compiles several times as slowly */
#define UNROLL
#elif defined(__clang__)
#define UNROLL _Pragma("clang loop unroll(full)")
#else
#define UNROLL _Pragma("GCC unroll 16")
#endif
