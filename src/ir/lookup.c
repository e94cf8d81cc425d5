/* Binds table[indices]. Its term has the axes of the indices, and then those of one of the table's entries.
 */
#include "ir/binder.h"

tw_status tw_bind_lookup(tw_binder *b, const tw_term **result) {
    const tw_term *args[] = { [TW_TABLE_ARG] = tw_arg(b, 0), [TW_INDICES_ARG] = tw_arg(b, 1) };
    const tw_term *table = args[TW_TABLE_ARG], *indices = args[TW_INDICES_ARG];
    if (indices->type != TW_I32 && indices->type != TW_I64)
        return TW_BIND_ERROR(TW_BAD_TYPE, b, "a lookup's indices are i32 or i64, but it is given %s",
                             tw_name_arg(b, 1).text);
    if (table->shape.rank == 0)
        return TW_BIND_ERROR(TW_BAD_INDEX, b, "%s has no axis to look up in", tw_name_arg(b, 0).text);
    if (indices->shape.rank + table->shape.rank - 1 > TW_MAX_RANK)
        return TW_BIND_ERROR(TW_BAD_VALUE, b, "this value has more than %d axes", TW_MAX_RANK);
    tw_term lookup = { TW_OP_LOOKUP, table->type, indices->shape, TW_COUNT(args), args };
    for (int axis = 1; axis < table->shape.rank; axis++)
        lookup.shape.sizes[lookup.shape.rank++] = table->shape.sizes[axis];
    return tw_make_term(b->bound, lookup, result);
}
