/* Whether a value is laid out channels last, when the choice is ours. */
#pragma once
#include "ir/term.h"

/* Sets `inner_axis` and `is_convolved`. */
void tw_derive_format(const tw_bound *bound, tw_term *term);

static inline bool tw_has_channels_last(const tw_term *term) {
    return tw_is_channels_last(&term->shape, term->inner_axis);
}
