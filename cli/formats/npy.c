/* NumPy's format: a magic string, a version, a length, and then a Python dict such as
 *     {'descr': '<f4', 'fortran_order': False, 'shape': (3, 4), } */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "formats/format.h"
#include "formats/scan.h"
#include "ir/type.h"

#define MAGIC "\x93NUMPY"
enum { VERSION_AT = 6, LENGTH_AT = 8, HEADER_ALIGNMENT = 64 };

static const char *const codes[TW_TYPE_COUNT] = {
    [TW_F64] = "f8", [TW_F32] = "f4", [TW_F16] = "f2", [TW_I8] = "i1",
    [TW_U8] = "u1",  [TW_I32] = "i4", [TW_I64] = "i8", [TW_BOOL] = "b1",
};

typedef struct {
    char descr[32];
    bool is_structured, is_fortran, has_order, has_shape;
    tw_shape shape;
} fields;

static int length_bytes(int version) { return version == 1 ? 2 : 4; }

static bool recognise(const unsigned char prefix[PREFIX_BYTES], uint64_t *header_bytes) {
    const int width = length_bytes(prefix[VERSION_AT]);
    *header_bytes = (uint64_t)(LENGTH_AT + width) + load_little_endian(prefix + LENGTH_AT, width);
    return memcmp(prefix, MAGIC, VERSION_AT) == 0;
}

static void scan_field(scanner *s, fields *f) {
    const char *key = scan_key(s);
    if (strcmp(key, "descr") == 0) {
        f->is_structured = scan_accept(s, "[");
        snprintf(f->descr, sizeof f->descr, "%s", scan_string(s));
    } else if (strcmp(key, "fortran_order") == 0) {
        f->is_fortran = scan_accept(s, "True");
        f->has_order = f->is_fortran || scan_accept(s, "False");
    } else if (strcmp(key, "shape") == 0 && !f->has_shape) {
        f->has_shape = true;
        for (scan_open(s, "("); scan_more(s, ")"); scan_accept(s, "L")) /* Python 2 wrote 3L */
            append_axis(&f->shape, scan_size(s));
    } else {
        s->failed = true;
    }
}

static tw_status refuse_type(const char *descr, const char *code) {
    static const struct {
        char kind;
        const char *name, *advice;
    } kinds[] = {
        { 'i', "int", "int32" },
        { 'u', "uint", "int64" },
        { 'f', "float", "float64" },
        { 'c', "complex", "two float32 arrays" },
    };
    for (int i = 0; i < TW_COUNT(kinds); i++)
        if (code[0] == kinds[i].kind)
            return TW_FAIL(TW_BAD_TYPE, "its dtype, %s%.0f ('%s'), is not supported: save it as %s",
                           kinds[i].name, 8 * strtod(code + 1, NULL), descr, kinds[i].advice);
    if (code[0] == 'O')
        return TW_FAIL(TW_BAD_TYPE, "its dtype is object: it holds pickled Python objects, not numbers");
    if (code[0] == 'V')
        return TW_FAIL(TW_BAD_TYPE, "its dtype, '%s', is raw bytes: save bf16 and fp8 as .safetensors",
                       descr);
    return TW_FAIL(TW_BAD_TYPE, "its dtype, '%s', is not a type of number", descr);
}

static tw_status parse_type(const char *descr, tw_type *type) {
    const char *code = descr + (strchr("<>|=", descr[0]) != NULL);
    for (int i = 0; i < TW_TYPE_COUNT; i++)
        if (codes[i] && strcmp(code, codes[i]) == 0) {
            *type = (tw_type)i;
            return TW_OK;
        }
    return refuse_type(descr, code);
}

static void make_column_major(tw_tensor *tensor) {
    int64_t stride = 1;
    for (int i = 0; i < tensor->rank; i++) {
        tensor->strides[i] = stride;
        stride *= tw_max(tensor->sizes[i], 1);
    }
}

static tw_status parse_fields(const char *header, size_t header_bytes, fields *f) {
    const int version = (unsigned char)header[VERSION_AT];
    if (version < 1 || version > 3)
        return TW_FAIL(TW_BAD_VALUE, "it is .npy version %d, and only 1 to 3 are known", version);
    scanner s = { header + LENGTH_AT + length_bytes(version), header + header_bytes };
    for (scan_open(&s, "{"); scan_more(&s, "}");)
        scan_field(&s, f);
    s.failed |= !f->descr[0] || !f->has_order || !f->has_shape;
    const tw_status status = scan_finish(&s, header, "its .npy header");
    if (f->is_structured)
        return TW_FAIL(TW_BAD_TYPE, "its dtype is structured: save each field as an array of its own");
    return status;
}

static tw_status parse(const char *header, size_t header_bytes, int64_t file_bytes, const char *name,
                       stored_tensor *stored) {
    if (name)
        return TW_FAIL(TW_BAD_VALUE, "a .npy file has no named tensors, and '%s' is not const or nhwc", name);
    fields f = { 0 };
    tw_type type = TW_F32;
    TW_TRY(parse_fields(header, header_bytes, &f));
    TW_TRY(parse_type(f.descr, &type));
    *stored = (stored_tensor){ .offset = (int64_t)header_bytes, .is_big_endian = f.descr[0] == '>' };
    TW_TRY(describe_dense(type, &f.shape, &stored->tensor));
    if (f.is_fortran)
        make_column_major(&stored->tensor);
    return check_length(file_bytes, header_bytes + (uint64_t)bytes_of(&stored->tensor));
}

static bool holds_type(tw_type type) { return codes[type] != NULL; }

static void print(tw_text *header, const tw_tensor *tensor, const char *const *names, int count) {
    tw_text_append(header, MAGIC "\1\0\0\0", LENGTH_AT + 2);
    tw_text_printf(header, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   tw_type_size(tensor->type) == 1 ? '|' : '<', codes[tensor->type]);
    for (int i = 0; i < tensor->rank; i++)
        tw_text_printf(header, "%s%" PRId64, i ? ", " : "", tensor->sizes[i]);
    tw_text_put(header, tensor->rank == 1 ? ",), }" : "), }");
    tw_text_printf(header, "%*s\n", (int)(-(header->length + 1) % HEADER_ALIGNMENT), "");
    const uint16_t length = (uint16_t)(header->length - (LENGTH_AT + 2));
    if (!header->failed)
        memcpy(header->data + LENGTH_AT, &length, sizeof length);
}

const file_format npy_format = {
    .extension = ".npy",
    .recognise = recognise,
    .max_header_bytes = 1 << 20,
    .parse = parse,
    .holds_type = holds_type,
    .print = print,
};
