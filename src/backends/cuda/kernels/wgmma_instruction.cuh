/* The wgmma instruction for 64 x MMA_N x 32 bytes. It names each of its registers, hence the lists. */
#pragma once
#include "types.cuh"

// clang-format off
#define NAMES_16 "%7, %8, %9, %10, %11, %12, %13, %14"
#define NAMES_32 NAMES_16 ", %15, %16, %17, %18, %19, %20, %21, %22"
#define NAMES_64 NAMES_32 ", %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34, %35, %36, %37, %38"
#define NAMES_96 NAMES_64 ", %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54"
#define NAMES_128 NAMES_96 ", %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66, %67, %68, %69, %70"
#define NAMES_160 NAMES_128 ", %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82, %83, %84, %85, %86"
#define NAMES_192 NAMES_160 \
    ", %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98, %99, %100, %101, %102"
#define NAMES_224 NAMES_192 \
    ", %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114, %115, %116, %117, %118"
#define NAMES_256 NAMES_224 \
    ", %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130, %131, %132, %133, %134"

#if MULTIPLIES_INTEGERS
typedef i32 product_type;
#define ONE(i) "+r"(sums[i])
#define FACTORS ""
#else
typedef f32 product_type;
#define ONE(i) "+f"(sums[i])
#define FACTORS ", 1, 1"
#endif

#define FOUR(i) ONE(i), ONE(i + 1), ONE(i + 2), ONE(i + 3)
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
#define SUMS_16 FOUR(0), FOUR(4)
#define SUMS_32 SIXTEEN(0)
#define SUMS_64 SUMS_32, SIXTEEN(16)
#define SUMS_96 SUMS_64, SIXTEEN(32)
#define SUMS_128 SUMS_96, SIXTEEN(48)
#define SUMS_160 SUMS_128, SIXTEEN(64)
#define SUMS_192 SUMS_160, SIXTEEN(80)
#define SUMS_224 SUMS_192, SIXTEEN(96)
#define SUMS_256 SUMS_224, SIXTEEN(112)

#define QUOTE_(x) #x
#define QUOTE(x) QUOTE_(x)
#define JOIN_(a, b) a##b
#define JOIN(a, b) JOIN_(a, b)

/* Only 16-bit operands in shared memory can be transposed. */
#if ELEMENT_BYTES != 2
#define TRANSPOSES ""
#elif A_IS_PACKED
#define TRANSPOSES ", " QUOTE(B_TRANSPOSED)
#else
#define TRANSPOSES ", " QUOTE(A_TRANSPOSED) ", " QUOTE(B_TRANSPOSED)
#endif

#if A_IS_PACKED || HAS_NIBBLES
#define A_NAMES "{%3, %4, %5, %6}"
#else
#define A_NAMES "%2"
#endif

/* Either its place in shared memory, or this thread's share of it. */
struct a_operand {
    u64 descriptor;
    u32 held[4];
};

/* sums = a * b, plus the old sums if `accumulate`. All are marked as written, only to be listed first. */
INLINE void wgmma(product_type (&sums)[MMA_N / 2], a_operand a, u64 b, int accumulate) {
    asm volatile("{ .reg .pred accumulate; setp.ne.b32 accumulate, %0, 0;"
                 "  wgmma.mma_async.sync.aligned.m64n" QUOTE(MMA_N) INSTRUCTION
                 "  {" JOIN(NAMES_, MMA_N) "}, " A_NAMES ", %1, accumulate" FACTORS TRANSPOSES "; }"
                 : "+r"(accumulate), "+l"(b), "+l"(a.descriptor), "+r"(a.held[0]), "+r"(a.held[1]),
                   "+r"(a.held[2]), "+r"(a.held[3]), JOIN(SUMS_, MMA_N));
}
// clang-format on
