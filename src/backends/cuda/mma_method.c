/* Which instruction each generation has for each type, and how a configuration divides shared memory. */
#include "backends/cuda/mma.h"

enum { LEAST_ROUND_ROWS = 16 };

int tw_mma_generation(const tw_target *target) {
    const int card = target->architecture;
    return card >= 90 ? 90 : card >= 89 ? 89 : card >= 86 ? 86 : card >= 80 ? 80 : 75;
}

static tw_mma_method on_tensor_cores(int size, const char *a, const char *b, int depth, tw_type rated_type) {
    return (tw_mma_method){ TW_MMA_TENSOR_CORES, size, false, { a, b }, depth, 1, rated_type };
}

static tw_mma_method widening(tw_mma_method method) {
    method.size = 1;
    method.widens = true;
    return method;
}

static tw_mma_method at_share(double share, tw_mma_method method) {
    method.share = share;
    return method;
}

/* Hopper has no 4-bit unit. */
static tw_mma_method for_nibbles(bool a_is_signed, bool b_is_signed, int generation) {
    if (generation >= 90)
        return widening(on_tensor_cores(1, "s8", "s8", 32, TW_I8));
    return at_share(2, on_tensor_cores(1, a_is_signed ? "s4" : "u4", b_is_signed ? "s4" : "u4", 64, TW_I8));
}

/* Ada's fp8 instruction keeps fewer bits of a sum than f32 has, and Hopper only emulates it. */
static tw_mma_method for_fp8(tw_type a, tw_type b, tw_math math, int generation) {
    if (generation != 89 || math != TW_MATH_FAST)
        return widening(on_tensor_cores(2, "f16", "f16", 16, TW_F16));
    return on_tensor_cores(1, a == TW_F8E4M3 ? "e4m3" : "e5m2", b == TW_F8E4M3 ? "e4m3" : "e5m2", 32, a);
}

static tw_mma_method for_packed_weights(const tw_problem *p, int generation) {
    const tw_packing packing = tw_packing_of(p, &p->products[0].b);
    const char *type = tw_type_name(packing.type);
    tw_mma_method method = on_tensor_cores(2, type, type, 16, packing.type);
    method.unit = packing.type == TW_BF16 && generation < 80 ? TW_MMA_NONE : TW_MMA_PACKED;
    method.block_bytes = packing.block_bytes;
    return method;
}

tw_mma_method tw_mma_method_of(const tw_problem *p, int generation) {
    const tw_product *product = &p->products[0];
    if (product->b.decode == TW_DEQUANTISED)
        return for_packed_weights(p, generation);
    if (tw_mma_has_nibbles(p))
        return for_nibbles(product->a.nibbles.are_signed, product->b.nibbles.are_signed, generation);
    const tw_type a = tw_operand_type(p, &product->a), b = tw_operand_type(p, &product->b);
    const tw_mma_method simt = { TW_MMA_SIMT, tw_type_size(a), .share = 1, .rated_type = TW_F32 };
    switch (a) {
    case TW_F64:
        return (tw_mma_method){
            generation >= 80 ? TW_MMA_F64 : TW_MMA_NONE, 8, false, { "f64", "f64" }, 8, 1, a
        };
    case TW_F32:
        return generation >= 80 && p->math != TW_MATH_EXACT
                   ? at_share(0.5, on_tensor_cores(4, "tf32", "tf32", 8, TW_F16))
                   : simt;
    case TW_F16: return on_tensor_cores(2, "f16", "f16", 16, a);
    case TW_BF16: return generation >= 80 ? on_tensor_cores(2, "bf16", "bf16", 16, a) : simt;
    case TW_F8E4M3:
    case TW_F8E5M2: return for_fp8(a, b, p->math, generation);
    case TW_I8:
    case TW_U8: return on_tensor_cores(1, a == TW_I8 ? "s8" : "u8", b == TW_I8 ? "s8" : "u8", 32, a);
    default: return (tw_mma_method){ TW_MMA_NONE };
    }
}

bool tw_mma_sets_the_bits(const tw_problem *p, const tw_target *target) {
    return tw_is_float(tw_sum_type(p)) && tw_mma_method_of(p, tw_mma_generation(target)).unit != TW_MMA_NONE;
}

static int stage_bytes(const tw_mma_method *method, const tw_mma_config *config, int width) {
    if (method->unit == TW_MMA_PACKED)
        return config->step * config->tile_m * method->size +
               (int)tw_round_up((int64_t)width / TW_PACKED_LINES * config->slices * method->block_bytes, 128);
    const int padding = method->unit == TW_MMA_SIMT ? 2 * 16 : 0;
    return config->step * ((config->tile_m + width) * method->size + padding);
}

/* The sums take the ring's place, in as many rounds as that needs. kernels/mma.cuh checks these sizes. */
tw_mma_layout tw_mma_lay_out(const tw_problem *p, const tw_mma_method *method, const tw_mma_config *config) {
    const int width = config->tile_n * p->product_count;
    const int row_bytes = config->slices * (width + 8) * tw_type_size(tw_sum_type(p));
    tw_mma_layout layout = {
        .threads = 32 * (config->tile_m / config->warp_m) * (width / config->warp_n) * config->slices,
        .stage_bytes = stage_bytes(method, config, width),
        .round_rows = config->tile_m,
    };
    const int ring_bytes = config->stages * layout.stage_bytes;
    while (layout.round_rows * row_bytes > ring_bytes && layout.round_rows > LEAST_ROUND_ROWS)
        layout.round_rows /= 2;
    layout.shared_bytes = (int)tw_max(ring_bytes, (int64_t)layout.round_rows * row_bytes);
    return layout;
}
