#include "input.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/file.h"
#include "ir/type.h"
#include "load.h"
#include "random.h"

enum { CACHE_LINE = 64 };

tw_status allocate_tensor(tw_tensor *tensor, tw_arena *arena) {
    char *memory = tw_arena_alloc(arena, (size_t)bytes_of(tensor) + CACHE_LINE);
    if (!memory)
        return TW_FAIL(TW_NO_MEMORY, "out of memory: a tensor needs %" PRId64 " bytes", bytes_of(tensor));
    tensor->data = memory + -(uintptr_t)memory % CACHE_LINE;
    return TW_OK;
}

/* Each flag is cut once, so FILE:const:const can still name a tensor called "const". */
static bool cut_flag(char *value, const char *flag, bool *is_set) {
    char *colon = strrchr(value, ':');
    if (*is_set || !colon || strcmp(colon + 1, flag) != 0)
        return false;
    *colon = '\0';
    return *is_set = true;
}

static bool is_bool(const char *text) { return !strcasecmp(text, "true") || !strcasecmp(text, "false"); }

static bool is_number(const char *text) {
    char *end;
    (void)strtod(text, &end);
    return is_bool(text) || (end != text && !*end && !strpbrk(text, "xX")); /* 0x8 is a shape */
}

static tw_status describe_number(const char *text, tw_tensor *number) {
    if (is_bool(text)) {
        *number = tw_integer(strcasecmp(text, "true") == 0);
        number->type = TW_BOOL;
        return TW_OK;
    }
    char *end;
    errno = 0;
    const int64_t integer = strtoll(text, &end, 10);
    if (!*end && errno == ERANGE)
        return TW_FAIL(TW_BAD_VALUE, "the integer does not fit in an i64");
    *number = *end ? tw_real(strtod(text, NULL)) : tw_integer(integer);
    return TW_OK;
}

/* shape := 'scalar' | size ('x' size)* */
static bool parse_shape(const char *text, tw_shape *shape) {
    *shape = (tw_shape){ 0 };
    if (strcmp(text, "scalar") == 0)
        return true;
    for (char *end; *text >= '0' && *text <= '9'; text = end + 1) {
        append_axis(shape, strtoll(text, &end, 10));
        if (*end != 'x')
            return *end == '\0';
    }
    return false;
}

/* Both a path and a tensor's name may hold colons: the path is the longest start that exists. */
static tw_status split_path(input *in, char *value, const char **tensor_name) {
    for (size_t length = strlen(value); length > 0; length--) {
        const char separator = value[length];
        if (separator && separator != ':')
            continue;
        value[length] = '\0';
        if (access(value, F_OK) == 0) {
            in->path = value;
            *tensor_name = separator ? value + length + 1 : NULL;
            return TW_OK;
        }
        if (!tw_means_absent(errno))
            return TW_FAIL(TW_BAD_VALUE, "%s", strerror(errno));
        value[length] = separator;
    }
    return TW_OK;
}

/* For a value that is nothing valid, says what it was most likely meant to be. */
static tw_status refuse_value(const char *value, bool has_type, bool has_shape) {
    if (has_type)
        return TW_FAIL(TW_BAD_VALUE, "expected DTYPE:SHAPE, such as f32:128x768 or f32:scalar, and then "
                                     "only :const or :nhwc");
    if (has_shape && !strpbrk(value, "./")) {
        tw_set_error("unknown type '%.*s'", (int)strcspn(value, ":"), value);
        for (int i = 0; i < TW_TYPE_COUNT; i++)
            tw_set_error("%s%s %s", tw_last_error(), i ? "," : ": the types are", tw_type_name((tw_type)i));
        return TW_BAD_TYPE;
    }
    if (parse_shape(value, &(tw_shape){ 0 }))
        return TW_FAIL(TW_BAD_VALUE, "a shape needs a type, as in f32:%s", value);
    if (strchr(value, '/') || format_of_path(value) || strstr(value, safetensors_format.extension))
        return TW_FAIL(TW_BAD_VALUE, "no such file");
    return TW_FAIL(TW_BAD_VALUE, "no such file, and it is not a number or DTYPE:SHAPE");
}

static tw_status describe_value(input *in, char *value) {
    if (is_number(value))
        return describe_number(value, &in->tensor);

    const size_t colon = strcspn(value, ":");
    tw_type type;
    tw_shape shape;
    const bool has_type = tw_type_parse(value, colon, &type);
    const bool has_shape = value[colon] && parse_shape(value + colon + 1, &shape);
    if (has_type && has_shape)
        return describe_dense(type, &shape, &in->tensor);

    const char *tensor_name = NULL;
    TW_TRY(split_path(in, value, &tensor_name));
    if (!in->path)
        return refuse_value(value, has_type, has_shape);
    TW_TRY(find_stored_tensor(in->path, tensor_name, &in->stored));
    in->tensor = in->stored.tensor;
    return TW_OK;
}

static tw_status put_channels_last(tw_tensor *tensor) {
    if (tensor->rank < 3)
        return TW_FAIL(TW_BAD_VALUE, ":nhwc needs axes N, C and at least one more, but this has %d",
                       tensor->rank);
    *tensor = tw_dense(NULL, tensor->type, tensor->rank, tensor->sizes);
    tw_put_channels_last(tensor);
    return TW_OK;
}

static tw_status blame(const input *in, tw_status status) {
    return status == TW_OK ? TW_OK : TW_FAIL(status, "%.1000s: %s", in->argument, tw_last_error());
}

tw_status describe_input(input *in, const char *value, tw_arena *arena) {
    char *copy = tw_arena_copy(arena, value, strlen(value) + 1);
    if (!copy)
        return TW_OUT_OF_MEMORY();
    while (cut_flag(copy, "const", &in->is_constant) || cut_flag(copy, "nhwc", &in->is_channels_last))
        continue;
    TW_TRY(blame(in, describe_value(in, copy)));
    return in->is_channels_last ? blame(in, put_channels_last(&in->tensor)) : TW_OK;
}

/* Constants are weights, scaled to keep activations near unit size. fp8 has too little range for that. */
static double deviation_of(const input *in) {
    double fan_in = 1;
    for (int axis = 1; axis < in->tensor.rank; axis++)
        fan_in *= (double)tw_max(in->tensor.sizes[axis], 1);
    return in->is_constant && !tw_is_fp8(in->tensor.type) ? 1 / sqrt(fan_in) : 1;
}

static tw_status fill_input(input *in, tw_arena *arena) {
    tw_tensor source =
        in->path ? in->stored.tensor : tw_dense(NULL, in->tensor.type, in->tensor.rank, in->tensor.sizes);
    TW_TRY(allocate_tensor(&source, arena));
    generator g = seed_with(in->name);
    if (in->path)
        TW_TRY(load_stored_tensor(in->path, &in->stored, source.data));
    else if (tw_has_positions(&in->positions))
        fill_with_positions(&source, &in->positions, &g);
    else
        fill_randomly(&source, deviation_of(in), &g);
    in->tensor.data = source.data;
    if (in->is_channels_last) {
        TW_TRY(allocate_tensor(&in->tensor, arena));
        tw_tensor_copy(&in->tensor, &source);
    }
    return TW_OK;
}

tw_status load_input(input *in, tw_arena *arena) {
    return in->tensor.device.kind == TW_NUMBER ? TW_OK : blame(in, fill_input(in, arena));
}
