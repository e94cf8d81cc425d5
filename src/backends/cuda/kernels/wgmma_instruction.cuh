/* The wgmma instruction for 64 x MMA_N x 16. It names each of its registers, hence the lists. */
#pragma once
#include "types.cuh"

// clang-format off
#define NAMES_32 "%3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18"
#define NAMES_64 NAMES_32 ", %19, %20, %21, %22, %23, %24, %25, %26, %27, %28, %29, %30, %31, %32, %33, %34"
#define NAMES_96 NAMES_64 ", %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50"
#define NAMES_128 NAMES_96 ", %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63, %64, %65, %66"
#define NAMES_160 NAMES_128 ", %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, %80, %81, %82"
#define NAMES_192 NAMES_160 ", %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95, %96, %97, %98"
#define NAMES_224 NAMES_192 \
    ", %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, %110, %111, %112, %113, %114"
#define NAMES_256 NAMES_224 \
    ", %115, %116, %117, %118, %119, %120, %121, %122, %123, %124, %125, %126, %127, %128, %129, %130"

#define FOUR(i) "+f"(sums[i]), "+f"(sums[i + 1]), "+f"(sums[i + 2]), "+f"(sums[i + 3])
#define SIXTEEN(i) FOUR(i), FOUR(i + 4), FOUR(i + 8), FOUR(i + 12)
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

/* sums = a * b, plus the old sums if `accumulate`. The three are marked as written only to be listed first. */
INLINE void wgmma(f32 (&sums)[MMA_N / 2], u64 a, u64 b, int accumulate) {
    asm volatile("{ .reg .pred accumulate; setp.ne.b32 accumulate, %2, 0;"
                 "  wgmma.mma_async.sync.aligned.m64n" QUOTE(MMA_N) "k16.f32." QUOTE(OPERAND_TYPE) "." QUOTE(OPERAND_TYPE)
                 "  {" JOIN(NAMES_, MMA_N) "}, %0, %1, accumulate, 1, 1, " QUOTE(A_TRANSPOSED) ", " QUOTE(B_TRANSPOSED) "; }"
                 : "+l"(a), "+l"(b), "+r"(accumulate), JOIN(SUMS_, MMA_N));
}
// clang-format on
