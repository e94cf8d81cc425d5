#include "backends/cuda/tma.h"

#include <string.h>

#include "backends/cuda/driver.h"

enum { TMA_ALIGNMENT = 16 };

static bool is_tma_stride(int64_t stride, tw_type type) {
    const int64_t bytes = stride * tw_type_size(type);
    return bytes >= 0 && bytes < INT64_C(1) << 40 && bytes % TMA_ALIGNMENT == 0;
}

static bool batches_in_reach(const tw_problem *p, const tw_tensor_info *tensor) {
    bool in_reach = tensor->alignment >= TMA_ALIGNMENT;
    for (int axis = 0; axis < p->rank - 2; axis++)
        in_reach &= is_tma_stride(tensor->strides[axis], tensor->type);
    return in_reach;
}

tw_operand_order tw_order_of(const tw_problem *p, const tw_operand *operand, int axis) {
    const tw_tensor_info *tensor = &p->tensors[operand->tensor];
    if (!batches_in_reach(p, tensor))
        return TW_OUT_OF_REACH;
    if ((operand->depth_stride == 1 || p->depth == 1) && is_tma_stride(tensor->strides[axis], tensor->type))
        return TW_K_ADJACENT;
    if ((tensor->strides[axis] == 1 || p->extents[axis] == 1) && tw_may_run_along(p, axis) &&
        is_tma_stride(operand->depth_stride, tensor->type))
        return TW_LINES_ADJACENT;
    return TW_OUT_OF_REACH;
}

/* A TMA store clips a row only to 16 bytes, so it would write past the end of any other. */
bool tw_can_stage(const tw_problem *p, const tw_node *node) {
    const int size = tw_type_size(node->type);
    return size <= 4 && tw_column_stride(p, node->index) == 1 &&
           is_tma_stride(tw_row_stride(p, node->index), node->type) &&
           batches_in_reach(p, &p->tensors[node->index]) &&
           (node->op == TW_OP_LOAD || tw_columns(p) * size % TMA_ALIGNMENT == 0);
}

unsigned tw_map_type(tw_type type, bool is_operand) {
    switch (tw_type_size(type)) {
    case 1: return TW_CU_TENSOR_MAP_DATA_TYPE_UINT8;
    case 2: return TW_CU_TENSOR_MAP_DATA_TYPE_UINT16;
    default: return is_operand ? TW_CU_TENSOR_MAP_DATA_TYPE_TFLOAT32 : TW_CU_TENSOR_MAP_DATA_TYPE_UINT32;
    }
}

tw_status tw_encode_map(tw_map_list *maps, int map, const tw_problem *p, tw_tma_window w) {
    const tw_tensor_info *tensor = &p->tensors[w.tensor];
    const int size = tw_type_size(tensor->type), row_bytes = w.box[0] * size;
    uint64_t extents[4] = { (uint64_t)w.extents[0], (uint64_t)w.extents[1], 1, 1 },
             strides[3] = { (uint64_t)(w.stride * size) };
    for (int i = 0; i < p->rank - 2; i++) {
        extents[2 + i] = (uint64_t)p->extents[p->rank - 3 - i];
        strides[1 + i] = (uint64_t)(tensor->strides[p->rank - 3 - i] * size);
    }
    const uint32_t box[4] = { (uint32_t)w.box[0], (uint32_t)w.box[1], 1, 1 }, steps[4] = { 1, 1, 1, 1 };
    const unsigned type = tw_map_type(tensor->type, w.is_operand);
    const unsigned swizzle = row_bytes == 32   ? TW_CU_TENSOR_MAP_SWIZZLE_32B
                             : row_bytes == 64 ? TW_CU_TENSOR_MAP_SWIZZLE_64B
                                               : TW_CU_TENSOR_MAP_SWIZZLE_128B;
    tw_tensor_map encoded;
    TW_TRY(TW_CUDA_CALL(cuTensorMapEncodeTiled, (struct CUtensorMap_st *)&encoded, type,
                        maps->is_batched ? 4 : 2, NULL, extents, strides, box, steps, 0, swizzle,
                        TW_CU_TENSOR_MAP_L2_PROMOTION_L2_128B, 0));
    memcpy(maps->encoded[map], &encoded, sizeof encoded);
    maps->tensors[map] = w.tensor;
    return TW_OK;
}

tw_tma_window tw_operand_window(const tw_problem *p, const tw_operand *operand, int axis, int lines,
                                int sharers) {
    const tw_type type = p->tensors[operand->tensor].type;
    const int per_element = operand->decode == TW_UNPACKED ? 2 : 1,
              box_k = TW_TMA_LINE_BYTES / tw_type_size(type) / per_element;
    if (tw_order_of(p, operand, axis) == TW_LINES_ADJACENT)
        return (tw_tma_window){
            operand->tensor, { p->extents[axis], p->depth }, operand->depth_stride, { 64, box_k / sharers }
        };
    return (tw_tma_window){ operand->tensor,
                            { p->depth / per_element, p->extents[axis] },
                            p->tensors[operand->tensor].strides[axis],
                            { box_k, lines / sharers },
                            .is_operand = true };
}

tw_status tw_address_maps(const tw_map_list *maps, const tw_tensor_argument *tensors,
                          tw_tensor_map *complete) {
    memcpy(complete, maps->encoded, (size_t)maps->count * sizeof *complete);
    for (int i = maps->first; i < maps->count; i++)
        TW_TRY(TW_CUDA_CALL(cuTensorMapReplaceAddress, (struct CUtensorMap_st *)&complete[i],
                            tensors[maps->tensors[i]].address));
    return TW_OK;
}
