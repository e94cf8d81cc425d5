/* Follows which axis has adjacent elements from the inputs to the results, so that a convolution's values
 * stay channels last where its input is. */
#include "ir/memory_format.h"

#include "ir/tensor.h"

static void format_view(tw_term *term) {
    const tw_term *viewed = term->args[0];
    const bool broadcasts = tw_shape_elements(&term->shape) > tw_shape_elements(&viewed->shape);
    if (viewed->inner_axis != TW_NONE && term->view->at[viewed->inner_axis].step != 0 && !broadcasts)
        term->inner_axis = (int)term->view->at[viewed->inner_axis].axis;
    term->is_convolved = viewed->is_convolved && term->view->at[1].axis == 1;
}

/* A convolution among the arguments decides, or else the first that has a format. */
static void format_like_args(tw_term *term) {
    for (int i = 0; i < term->arg_count; i++)
        term->is_convolved |= term->args[i]->is_convolved;
    for (int pass = 0; pass < 2; pass++)
        for (int i = 0; i < term->arg_count && term->inner_axis == TW_NONE; i++)
            if (pass > 0 || term->args[i]->is_convolved)
                term->inner_axis = term->args[i]->inner_axis;
}

void tw_derive_format(const tw_bound *bound, tw_term *term) {
    const int last = (int)term->shape.rank - 1;
    term->inner_axis = TW_NONE;
    term->is_convolved = term->window != NULL;
    if (!bound->graph->has_convolutions)
        return;
    if (term->op == TW_OP_LOAD)
        term->inner_axis = tw_inner_axis(&bound->inputs[term->value.integer]);
    else if (term->window)
        term->inner_axis = tw_has_channels_last(term->args[0]) ? 1 : last;
    else if (term->op == TW_OP_PRODUCT || term->op == TW_OP_RESHAPE || term->op == TW_OP_LOOKUP)
        term->inner_axis = last;
    else if (term->op == TW_OP_VIEW)
        format_view(term);
    else
        format_like_args(term);
}
