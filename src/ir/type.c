#include "ir/type.h"

#include <math.h>
#include <string.h>

static const struct {
    const char *name;
    int size;
    tw_type wide;
    int exponent_bits, fraction_bits; /* floats narrower than f32 */
    int64_t lowest, highest;          /* integers */
} types[TW_TYPE_COUNT] = {
    [TW_F64] = { "f64", 8, TW_F64 },
    [TW_F32] = { "f32", 4, TW_F32 },
    [TW_F16] = { "f16", 2, TW_F32, 5, 10 },
    [TW_BF16] = { "bf16", 2, TW_F32, 8, 7 },
    [TW_F8E4M3] = { "f8e4m3", 1, TW_F32, 4, 3 },
    [TW_F8E5M2] = { "f8e5m2", 1, TW_F32, 5, 2 },
    [TW_I8] = { "i8", 1, TW_I32, .lowest = INT8_MIN, .highest = INT8_MAX },
    [TW_U8] = { "u8", 1, TW_I32, .lowest = 0, .highest = UINT8_MAX },
    [TW_I32] = { "i32", 4, TW_I32, .lowest = INT32_MIN, .highest = INT32_MAX },
    [TW_I64] = { "i64", 8, TW_I64, .lowest = INT64_MIN, .highest = INT64_MAX },
    [TW_BOOL] = { "bool", 1, TW_I32 },
};

const char *tw_type_name(tw_type type) { return (unsigned)type < TW_TYPE_COUNT ? types[type].name : NULL; }
int tw_type_size(tw_type type) { return (unsigned)type < TW_TYPE_COUNT ? types[type].size : 0; }
tw_type tw_wide(tw_type type) { return types[type].wide; }

bool tw_type_parse(const char *name, size_t length, tw_type *type) {
    for (int i = 0; i < TW_TYPE_COUNT; i++)
        if (strlen(types[i].name) == length && memcmp(types[i].name, name, length) == 0) {
            *type = (tw_type)i;
            return true;
        }
    return false;
}

tw_type tw_promote(tw_type a, tw_type b) {
    a = tw_is_fp8(a) ? TW_BF16 : a;
    b = tw_is_fp8(b) ? TW_BF16 : b;
    if (a == b || b == TW_BOOL)
        return a;
    if (a == TW_BOOL)
        return b;
    if (tw_is_float(a) != tw_is_float(b))
        return tw_is_float(a) ? a : b;
    if (types[a].size == types[b].size)
        return tw_wide(a);
    return types[a].size > types[b].size ? a : b;
}

/* Floats narrower than f32. f8e4m3 has no infinity: its top exponent holds numbers, and one NaN. */

static int bias_of(tw_type type) { return (1 << (types[type].exponent_bits - 1)) - 1; }
static uint32_t sign_bit(tw_type type) { return 1U << (8 * types[type].size - 1); }
static uint32_t nan_bits(tw_type type) { return sign_bit(type) - 1; }

/* What a magnitude that is too large becomes: infinity, or f8e4m3's largest number. */
static uint32_t overflow_bits(tw_type type) {
    return sign_bit(type) - (type == TW_F8E4M3 ? 2 : 1U << types[type].fraction_bits);
}

static double decode(uint32_t bits, tw_type type) {
    const int fraction_bits = types[type].fraction_bits;
    const uint32_t magnitude = bits & ~sign_bit(type), one = 1U << fraction_bits;
    const int exponent = (int)(magnitude >> fraction_bits);
    double value;
    if (magnitude > overflow_bits(type))
        value = NAN;
    else if (magnitude == overflow_bits(type) && type != TW_F8E4M3)
        value = INFINITY;
    else
        value = ldexp(magnitude % one + (exponent ? one : 0),
                      (exponent ? exponent : 1) - bias_of(type) - fraction_bits);
    return bits & sign_bit(type) ? -value : value;
}

static uint32_t encode(double value, tw_type type) {
    const uint32_t sign = signbit(value) ? sign_bit(type) : 0;
    if (isnan(value))
        return nan_bits(type);
    if (isinf(value))
        return sign | overflow_bits(type);
    const int fraction_bits = types[type].fraction_bits, lowest = 1 - bias_of(type);
    const int exponent = value == 0 ? lowest : (int)tw_max(ilogb(value), lowest);
    /* The leading one adds itself to the exponent field, and so does a carry from rounding. */
    const int64_t units = llrint(ldexp(fabs(value), fraction_bits - exponent));
    const int64_t magnitude = ((int64_t)(exponent - lowest) << fraction_bits) + units;
    return sign | (uint32_t)tw_min(magnitude, overflow_bits(type));
}

/* Keeps a sticky bit for whatever a double cannot hold, so that rounding again is not rounding twice. */
static double integer_to_odd_double(int64_t integer) {
    const int64_t dropped = 0x7FF, exact_below = INT64_C(1) << 53;
    if ((integer < exact_below && integer > -exact_below) || (integer & dropped) == 0)
        return (double)integer;
    return (double)((integer & ~dropped) | (dropped + 1));
}

static double cast_to_float(tw_value value, tw_type from, tw_type to) {
    if (to == TW_F64)
        return tw_is_float(from) ? value.real : (double)value.integer;
    const double real = tw_is_float(from) ? value.real : integer_to_odd_double(value.integer);
    return to == TW_F32 ? (float)real : decode(encode(real, to), to);
}

static int64_t cast_to_integer(tw_value value, tw_type from, tw_type to) {
    const int64_t lowest = types[to].lowest, highest = types[to].highest;
    if (to == TW_BOOL)
        return tw_is_float(from) ? value.real != 0 : value.integer != 0;
    if (!tw_is_float(from))
        return tw_max(lowest, tw_min(value.integer, highest));
    if (isnan(value.real))
        return 0;
    if (value.real <= (double)lowest)
        return lowest;
    return value.real >= (double)highest ? highest : (int64_t)value.real;
}

tw_value tw_cast(tw_value value, tw_type from, tw_type to) {
    if (tw_is_float(to))
        return (tw_value){ .real = cast_to_float(value, from, to) };
    return (tw_value){ .integer = cast_to_integer(value, from, to) };
}

tw_value tw_load(const void *address, tw_type type) {
    switch (type) {
    case TW_F64: return (tw_value){ .real = *(const double *)address };
    case TW_F32: return (tw_value){ .real = *(const float *)address };
    case TW_F16:
    case TW_BF16: return (tw_value){ .real = decode(*(const uint16_t *)address, type) };
    case TW_F8E4M3:
    case TW_F8E5M2: return (tw_value){ .real = decode(*(const uint8_t *)address, type) };
    case TW_I8: return (tw_value){ .integer = *(const int8_t *)address };
    case TW_U8: return (tw_value){ .integer = *(const uint8_t *)address };
    case TW_I32: return (tw_value){ .integer = *(const int32_t *)address };
    case TW_I64: return (tw_value){ .integer = *(const int64_t *)address };
    default: return (tw_value){ .integer = *(const uint8_t *)address != 0 };
    }
}

void tw_store(void *address, tw_type type, tw_value value) {
    switch (type) {
    case TW_F64: *(double *)address = value.real; break;
    case TW_F32: *(float *)address = (float)value.real; break;
    case TW_F16:
    case TW_BF16: *(uint16_t *)address = (uint16_t)encode(value.real, type); break;
    case TW_F8E4M3:
    case TW_F8E5M2: *(uint8_t *)address = (uint8_t)encode(value.real, type); break;
    case TW_I32: *(int32_t *)address = (int32_t)value.integer; break;
    case TW_I64: *(int64_t *)address = value.integer; break;
    default: *(uint8_t *)address = (uint8_t)value.integer; break;
    }
}
