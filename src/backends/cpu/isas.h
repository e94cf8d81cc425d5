/* The instruction sets: which there are, what each can do, and which of them this CPU runs. */
#pragma once
#include "backends/cpu/isa.h"
#include "base/text.h"

/* The forms that each file of isa/ has kernels for. */
#define TW_BASE_FORMS(X) \
    X(F32)               \
    X(F64) X(BF16) X(I16_PAIRS) X(BYTES) X(NIBBLES) X(DOTS_F32) X(DOTS_F64) X(DOTS_BF16) X(DOTS_I8) X(DOTS_U8)
#define TW_BASE_AND_F16_FORMS(X) TW_BASE_FORMS(X) X(F16) X(DOTS_F16)
#define TW_VNNI_FORMS(X) X(I8_BY_U8) X(U8_BY_I8)
#define TW_BF16_FORMS(X) X(BF16_PAIRS)
#define TW_NEON_DOT_FORMS(X) X(I8_BY_I8) X(U8_BY_U8)

/* Each adds to the one before it in its family. The pointers are NULL if the build leaves it out. */
typedef struct {
    const char *name, *family;
    int lanes, panel_vectors; /* the words in a vector, and the vectors in a row of the register tile */
    int cycles_per_pair;      /* for two vector multiply-adds */
    uint32_t forms;           /* a bit for each that it has */
    const tw_loops *loops;
    const tw_tiles *tiles; /* by form, for those that it adds */
} tw_isa;

/* Worst first. */
extern const tw_isa tw_isas[];
extern const int tw_isa_count;

bool tw_is_usable(const tw_isa *isa);
/* By its name. A family's name means the best of it that this CPU runs, or else the best of it. */
const tw_isa *tw_find_isa(const char *name);
const tw_isa *tw_best_isa(void);
/* For messages: those that this CPU runs, best first. */
void tw_list_usable_isas(tw_text *text);

static inline bool tw_has_form(const tw_isa *isa, tw_form form) { return isa->forms >> form & 1; }
const tw_tiles *tw_tiles_of(const tw_isa *isa, tw_form form);

static inline int64_t tw_vector_columns(const tw_isa *isa, tw_form form) {
    return tw_forms[form].lanes == TW_DOTS ? 1 : isa->lanes / (tw_sum_size(form) / 4);
}

static inline int64_t tw_panel_columns(const tw_isa *isa, tw_form form) {
    return tw_forms[form].lanes == TW_DOTS ? 1 : isa->panel_vectors * tw_vector_columns(isa, form);
}
