/* Hugging Face's format: an 8-byte length, and then that much JSON, such as
 *     {"__metadata__": {...}, "w": {"dtype": "F16", "shape": [3, 4], "data_offsets": [0, 24]}}
 * Offsets count from the end of the JSON. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "formats/format.h"
#include "formats/scan.h"
#include "ir/type.h"

enum { LENGTH_BYTES = 8, HEADER_ALIGNMENT = 8, NAMES_SHOWN = 5 };

static const char *const codes[TW_TYPE_COUNT] = {
    [TW_F64] = "F64",        [TW_F32] = "F32",        [TW_F16] = "F16",   [TW_BF16] = "BF16",
    [TW_F8E4M3] = "F8_E4M3", [TW_F8E5M2] = "F8_E5M2", [TW_I8] = "I8",     [TW_U8] = "U8",
    [TW_I32] = "I32",        [TW_I64] = "I64",        [TW_BOOL] = "BOOL",
};

typedef struct {
    char dtype[32];
    tw_shape shape;
    int64_t begin, end;
} entry;

/* What one pass over the header learns. */
typedef struct {
    const char *wanted; /* NULL matches every tensor */
    int count, matches;
    entry match;
    int64_t data_bytes;
    char first_names[NAMES_SHOWN][200], closest_name[200];
    size_t closeness;
} search;

/* The format has no magic string. A length's top byte is zero, which tells it from text. */
static bool recognise(const unsigned char prefix[PREFIX_BYTES], uint64_t *header_bytes) {
    *header_bytes = LENGTH_BYTES + load_little_endian(prefix, LENGTH_BYTES);
    return prefix[LENGTH_BYTES - 1] == 0 && prefix[LENGTH_BYTES] == '{';
}

static entry scan_entry(scanner *s) {
    entry e = { .end = TW_NONE };
    bool has_shape = false;
    for (scan_open(s, "{"); scan_more(s, "}");) {
        const char *key = scan_key(s);
        if (strcmp(key, "dtype") == 0) {
            snprintf(e.dtype, sizeof e.dtype, "%s", scan_string(s));
        } else if (strcmp(key, "shape") == 0) {
            s->failed |= has_shape;
            has_shape = true;
            for (scan_open(s, "["); scan_more(s, "]");)
                append_axis(&e.shape, scan_size(s));
        } else if (strcmp(key, "data_offsets") == 0) {
            scan_expect(s, "[");
            e.begin = scan_size(s);
            scan_expect(s, ",");
            e.end = scan_size(s);
            scan_expect(s, "]");
        } else {
            scan_skip(s);
        }
    }
    s->failed |= !e.dtype[0] || !has_shape || e.end < e.begin;
    return e;
}

/* The characters that two names share at their starts and ends. Checkpoints often differ by a prefix. */
static size_t closeness(const char *a, const char *b) {
    const size_t a_length = strlen(a), b_length = strlen(b);
    const size_t shorter = a_length < b_length ? a_length : b_length;
    size_t start = 0, end = 0;
    while (start < shorter && a[start] == b[start])
        start++;
    while (start + end < shorter && a[a_length - 1 - end] == b[b_length - 1 - end])
        end++;
    return start + end;
}

static void remember_name(search *found, const char *name) {
    if (found->count < NAMES_SHOWN)
        snprintf(found->first_names[found->count], sizeof found->first_names[0], "%s", name);
    found->count++;
    if (found->wanted && closeness(found->wanted, name) > found->closeness) {
        found->closeness = closeness(found->wanted, name);
        snprintf(found->closest_name, sizeof found->closest_name, "%s", name);
    }
}

static void scan_member(scanner *s, search *found) {
    const char *name = scan_key(s);
    if (strcmp(name, "__metadata__") == 0) {
        scan_skip(s);
        return;
    }
    remember_name(found, name);
    const bool is_wanted = !found->wanted || strcmp(name, found->wanted) == 0;
    const entry e = scan_entry(s);
    found->data_bytes = tw_max(found->data_bytes, e.end);
    found->matches += is_wanted;
    if (is_wanted)
        found->match = e;
}

static tw_status refuse_name(const search *found) {
    if (found->count == 0)
        return TW_FAIL(TW_BAD_VALUE, "the file holds no tensors");
    if (found->wanted && found->matches)
        return TW_FAIL(TW_BAD_VALUE, "the file holds %d tensors named '%s'", found->matches, found->wanted);
    if (!found->wanted)
        tw_set_error("name one tensor, as in FILE:NAME");
    else if (found->count > NAMES_SHOWN && found->closeness)
        tw_set_error("no tensor is named '%s' (the closest is '%s')", found->wanted, found->closest_name);
    else
        tw_set_error("no tensor is named '%s'", found->wanted);
    for (int i = 0; i < found->count && i < NAMES_SHOWN; i++)
        tw_set_error("%s%s '%s'", tw_last_error(), i ? "," : ": the file holds", found->first_names[i]);
    if (found->count > NAMES_SHOWN)
        tw_set_error("%s and %d more", tw_last_error(), found->count - NAMES_SHOWN);
    return TW_BAD_VALUE;
}

static tw_status describe_entry(const entry *e, tw_tensor *tensor) {
    int type = 0;
    while (type < TW_TYPE_COUNT && strcmp(e->dtype, codes[type]) != 0)
        type++;
    if (type == TW_TYPE_COUNT) {
        tw_set_error("its dtype, %s, is not supported", e->dtype);
        for (int i = 0; i < TW_TYPE_COUNT; i++)
            tw_set_error("%s%s %s", tw_last_error(), i ? "," : ": the types are", codes[i]);
        return TW_BAD_TYPE;
    }
    TW_TRY(describe_dense((tw_type)type, &e->shape, tensor));
    if (bytes_of(tensor) != e->end - e->begin)
        return TW_FAIL(TW_BAD_VALUE, "its header is damaged: %s %s takes %" PRId64 " bytes, but has %" PRId64,
                       e->dtype, tw_name_shape(&e->shape).text, bytes_of(tensor), e->end - e->begin);
    return TW_OK;
}

static tw_status parse(const char *header, size_t header_bytes, int64_t file_bytes, const char *name,
                       stored_tensor *stored) {
    search found = { name };
    scanner s = { header + LENGTH_BYTES, header + header_bytes };
    for (scan_open(&s, "{"); scan_more(&s, "}");)
        scan_member(&s, &found);
    TW_TRY(scan_finish(&s, header, "its .safetensors header"));
    TW_TRY(check_length(file_bytes, header_bytes + (uint64_t)found.data_bytes));
    if (found.matches != 1)
        return refuse_name(&found);
    *stored = (stored_tensor){ .offset = (int64_t)header_bytes + found.match.begin };
    return describe_entry(&found.match, &stored->tensor);
}

static bool holds_type(tw_type type) { return true; }

static void print(tw_text *header, const tw_tensor *tensors, const char *const *names, int count) {
    tw_text_printf(header, "%*s{", LENGTH_BYTES, "");
    int64_t offset = 0;
    for (int i = 0; i < count; offset += bytes_of(&tensors[i++])) {
        tw_text_put(header, i ? "," : "");
        tw_text_json_string(header, names[i]);
        tw_text_printf(header, ":{\"dtype\":\"%s\",\"shape\":[", codes[tensors[i].type]);
        for (int axis = 0; axis < tensors[i].rank; axis++)
            tw_text_printf(header, "%s%" PRId64, axis ? "," : "", tensors[i].sizes[axis]);
        tw_text_printf(header, "],\"data_offsets\":[%" PRId64 ",%" PRId64 "]}", offset,
                       offset + bytes_of(&tensors[i]));
    }
    tw_text_printf(header, "}%*s", (int)(-(header->length + 1) % HEADER_ALIGNMENT), "");
    const uint64_t length = header->length - LENGTH_BYTES;
    if (!header->failed)
        memcpy(header->data, &length, sizeof length);
}

const file_format safetensors_format = {
    .extension = ".safetensors",
    .recognise = recognise,
    .max_header_bytes = 100000000 + LENGTH_BYTES, /* the format's own limit */
    .parse = parse,
    .holds_several = true,
    .holds_type = holds_type,
    .print = print,
};
