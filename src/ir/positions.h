/* Which values an input may hold, where they are positions. Made-up data must keep to them. */
#pragma once
#include "ir/term.h"

/* Each is 0 unless the input is used in that way, as it is or rearranged. */
typedef struct {
    int64_t entries;      /* of the smallest table that it indexes */
    int64_t rows, groups; /* of the shortest grouped product whose offsets it is */
} tw_positions;

tw_positions tw_positions_in(const tw_bound *bound, int input);

static inline bool tw_has_positions(const tw_positions *p) { return p->entries || p->groups; }
/* A value for element i: any index, or offsets that share the rows evenly. */
int64_t tw_make_up_position(const tw_positions *p, int64_t i, uint64_t random);
