/* The kinds of dot product: what the register tile reads, and what it sums. A step is what one lane takes of
 * a row of A and a column of B at once. */
#pragma once
#include "ir/type.h"

/* What 8-bit integers are widened to. It is no type of the notation. */
#define TW_I16 ((tw_type)TW_TYPE_COUNT)

static inline int64_t tw_element_size(tw_type type) { return type == TW_I16 ? 2 : tw_type_size(type); }

typedef enum {
    TW_ACROSS_COLUMNS, /* a lane is one sum, and B is cut into panels */
    TW_QUANTISED,      /* the same, and B's integers are widened in registers, with scales for their groups */
    TW_DOTS            /* the lanes share one sum, and B's columns are dense */
} tw_lanes;

/* tag, lanes, the elements of A, B and the sums, and for one step: its terms, and its bytes of A and of B */
// clang-format off
#define TW_FORMS(X)                                                           \
    X(F32,        TW_ACROSS_COLUMNS, TW_F32,  TW_F32,  TW_F32, 1,  4, 4)      \
    X(F64,        TW_ACROSS_COLUMNS, TW_F64,  TW_F64,  TW_F64, 1,  8, 8)      \
    X(BF16,       TW_ACROSS_COLUMNS, TW_F32,  TW_BF16, TW_F32, 1,  4, 2)      \
    X(F16,        TW_ACROSS_COLUMNS, TW_F32,  TW_F16,  TW_F32, 1,  4, 2)      \
    X(BF16_PAIRS, TW_ACROSS_COLUMNS, TW_BF16, TW_BF16, TW_F32, 2,  4, 4)      \
    X(I16_PAIRS,  TW_ACROSS_COLUMNS, TW_I16,  TW_I16,  TW_I32, 2,  4, 4)      \
    X(I8_BY_U8,   TW_ACROSS_COLUMNS, TW_I8,   TW_U8,   TW_I32, 4,  4, 4)      \
    X(U8_BY_I8,   TW_ACROSS_COLUMNS, TW_U8,   TW_I8,   TW_I32, 4,  4, 4)      \
    X(I8_BY_I8,   TW_ACROSS_COLUMNS, TW_I8,   TW_I8,   TW_I32, 4,  4, 4)      \
    X(U8_BY_U8,   TW_ACROSS_COLUMNS, TW_U8,   TW_U8,   TW_I32, 4,  4, 4)      \
    X(BYTES,      TW_QUANTISED,      TW_F32,  TW_U8,   TW_F32, 4, 16, 4)      \
    X(NIBBLES,    TW_QUANTISED,      TW_F32,  TW_U8,   TW_F32, 8, 32, 4)      \
    X(DOTS_F32,   TW_DOTS,           TW_F32,  TW_F32,  TW_F32, 1,  4, 4)      \
    X(DOTS_F64,   TW_DOTS,           TW_F64,  TW_F64,  TW_F64, 1,  8, 8)      \
    X(DOTS_BF16,  TW_DOTS,           TW_F32,  TW_BF16, TW_F32, 1,  4, 2)      \
    X(DOTS_F16,   TW_DOTS,           TW_F32,  TW_F16,  TW_F32, 1,  4, 2)      \
    X(DOTS_I8,    TW_DOTS,           TW_I16,  TW_I8,   TW_I32, 1,  2, 1)      \
    X(DOTS_U8,    TW_DOTS,           TW_I16,  TW_U8,   TW_I32, 1,  2, 1)
// clang-format on

#define TW_FORM_TAG(tag, ...) TW_FORM_##tag,
typedef enum { TW_FORMS(TW_FORM_TAG) TW_FORM_COUNT } tw_form;

typedef struct {
    tw_lanes lanes;
    tw_type a, b, sum;
    int64_t terms, a_bytes, b_bytes;
} tw_form_info;

/* In the header, so that a kernel's form is a constant to its compiler. */
#define TW_FORM_ROW(tag, ...) { __VA_ARGS__ },
static const tw_form_info tw_forms[] = { TW_FORMS(TW_FORM_ROW) };

enum {
    TW_TILE_ROWS = 6,
    TW_QUANTISED_TILE_ROWS = 4, /* widening needs registers too */
    TW_TRIPLE_TILE_ROWS = 4,
    TW_GROUP_COLUMNS = 64 /* the widest strip: whole panels on every ISA */
};

static inline int64_t tw_sum_size(tw_form form) { return tw_forms[form].sum == TW_F64 ? 8 : 4; }

static inline int64_t tw_tile_rows(tw_form form) {
    return tw_forms[form].lanes == TW_QUANTISED ? TW_QUANTISED_TILE_ROWS : TW_TILE_ROWS;
}

/* A panel of two vectors and then one alone would keep the multipliers waiting. Fewer rows take all three. */
static inline bool tw_is_triple(tw_form form, int panel_vectors, int64_t vectors) {
    return (form == TW_FORM_F32 || form == TW_FORM_F64) && panel_vectors == 2 && vectors == 3;
}

/* The last rows are better as two halves than as a whole tile and a sliver. */
static inline int64_t tw_strip_height(int64_t rows_left, int64_t most) {
    return rows_left > most && rows_left < 2 * most ? (rows_left + 1) / 2 : tw_min(rows_left, most);
}
