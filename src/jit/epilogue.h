/* Writes an epilogue's arithmetic in a device's language. A language is a table of spellings. */
#pragma once
#include "jit/tolerance.h"

/* In a spelling, $0 to $2 are the arguments, $i is the node's tensor or product, $n its own number, $t its
 * type, $w its wide type, $a its first argument's wide type, and $x a literal's bits in hexadecimal. An
 * operation with no spelling is a call to tw_ and its name. */
typedef struct {
    const char *types[TW_TYPE_COUNT];
    const char *literals[TW_TYPE_COUNT]; /* of the wide types */
    const char *on_any[TW_OP_STORE + 1], *on_floats[TW_OP_STORE + 1], *on_integers[TW_OP_STORE + 1];
    const char *rough[TW_OP_STORE + 1];
} tw_dialect;

/* One statement for each node. `roughness` may be NULL. No name of the user's reaches the source. */
void tw_render_statements(tw_text *source, const tw_problem *problem, const tw_roughness *roughness,
                          const tw_dialect *dialect);
