/* Element types, and single values of them. */
#pragma once
#include "base/common.h"
#include "tilewright/plugin.h"

bool tw_type_parse(const char *name, size_t length, tw_type *type);

static inline bool tw_is_float(tw_type type) { return type <= TW_F8E5M2; }
static inline bool tw_is_fp8(tw_type type) { return type == TW_F8E4M3 || type == TW_F8E5M2; }
static inline bool tw_is_int8(tw_type type) { return type == TW_I8 || type == TW_U8; }
static inline int tw_nibbles_in(tw_type type) { return 2 * tw_type_size(type); }

/* The type that values are computed in: f32, f64, i32 or i64. A bool is an i32 that is 0 or 1. */
tw_type tw_wide(tw_type type);

/* PyTorch's promotion of two tensors, with fp8 as bf16, and i32 where PyTorch has int16. */
tw_type tw_promote(tw_type a, tw_type b);

/* Rounds once, to nearest even. Floats truncate to integers, NaN to 0; integers and f8e4m3 saturate. */
tw_value tw_cast(tw_value value, tw_type from, tw_type to);

tw_value tw_load(const void *address, tw_type type);
/* `value` must already be one of `type`'s values: see tw_cast. */
void tw_store(void *address, tw_type type, tw_value value);
