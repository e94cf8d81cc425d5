/* Finds a call's plan again. The table is bounded: the least recently used plan of a set makes way. */
#pragma once
#include "base/status.h"

enum { TW_LOOKUP_SETS = 64, TW_LOOKUP_WAYS = 8 };

/* All that a plan depends on: each tensor's type, device, sizes, strides and alignment. */
typedef struct {
    int count, input_words; /* the outputs' words follow the inputs', unless the outputs were left open */
    int64_t words[(TW_MAX_INPUTS + TW_MAX_OUTPUTS) * (1 + 2 * TW_MAX_RANK)];
} tw_signature;

typedef struct {
    tw_plan *sets[TW_LOOKUP_SETS][TW_LOOKUP_WAYS]; /* the most recent first */
} tw_lookup;

/* The ranks must be in range. `outputs` may be NULL. */
void tw_sign(const tw_tensor *inputs, int input_count, const tw_tensor *outputs, int output_count,
             tw_signature *signature);

/* Whether the plan is for these tensors. Open outputs match those that the program gives by default. */
bool tw_plan_matches(const tw_plan *plan, const tw_signature *signature);

/* A new reference, or NULL. */
tw_plan *tw_lookup_find(tw_lookup *lookup, const tw_signature *signature);
/* Takes a reference of its own. */
void tw_lookup_insert(tw_lookup *lookup, const tw_signature *signature, tw_plan *plan);
void tw_lookup_clear(tw_lookup *lookup);
