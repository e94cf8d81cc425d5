/* The count of calls by shape. `tilewright blas` makes a file of one `tally`, and every process under it maps
 * that file and adds to it. So nothing is left to do at exit, and no lock can die with its holder. */
#pragma once
#include "entry.h"

#define TALLY_SETTING "TILEWRIGHT_BLAS_TALLY"
#define TALLY_MARK UINT64_C(0x7477626c61730001) /* raise it when the layout changes */

enum { TALLY_ROWS = 1 << 16 };

/* As the caller gave it. It has no padding, so that equal shapes have equal bytes. */
typedef struct {
    int64_t m, n, k; /* TW_NONE where the routine has no such size */
    uint8_t routine, type, is_row_major;
    char flags[5];
} call_shape;

typedef struct {
    _Alignas(64) _Atomic uint64_t key; /* the shape's digest; 0 while the row is free */
    _Atomic int64_t calls, nanoseconds;
    call_shape shape; /* valid once there are calls */
} tally_row;

typedef struct {
    uint64_t mark;
    _Atomic int64_t programs; /* that have loaded the library */
    tally_row overflow;       /* of the shapes that found no row */
    tally_row rows[TALLY_ROWS];
} tally;

/* The library's side */

/* NULL unless the process is under `tilewright blas`. */
extern __attribute__((visibility("hidden"))) tally *shared_tally;

typedef struct {
    tally_row *row; /* NULL if calls are not counted */
    double start_s;
} stopwatch;

/* Takes a call_shape's fields, and evaluates them only if calls are counted. */
#define START_CALL(...) (shared_tally ? start_call(&(call_shape){ __VA_ARGS__ }) : (stopwatch){ NULL })

__attribute__((cold)) stopwatch start_call(const call_shape *shape);
__attribute__((cold)) void count_call(stopwatch watch);
