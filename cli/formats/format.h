/* Tensor files are a header and then raw elements. A format reads and writes headers as pure functions on
 * bytes, and never touches a file. */
#pragma once
#include "base/text.h"
#include "ir/tensor.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "elements are read and written as they lie");

/* Enough of a file's start to recognise it by. */
enum { PREFIX_BYTES = 64 };

/* A tensor in a file. Its elements have no gaps between them. */
typedef struct {
    tw_tensor tensor; /* with no data */
    int64_t offset;
    bool is_big_endian;
} stored_tensor;

typedef struct {
    const char *extension;
    /* Whether a file with this start, padded with zeros, is in the format. If so, where its elements begin.
     */
    bool (*recognise)(const unsigned char prefix[PREFIX_BYTES], uint64_t *header_bytes);
    uint64_t max_header_bytes;
    /* Finds a tensor in the header of a file of `file_bytes`. `name` is NULL if none was given. */
    tw_status (*parse)(const char *header, size_t header_bytes, int64_t file_bytes, const char *name,
                       stored_tensor *stored);

    bool holds_several;
    bool (*holds_type)(tw_type type);
    /* The header for dense tensors whose elements will follow it in this order. */
    void (*print)(tw_text *header, const tw_tensor *tensors, const char *const *names, int count);
} file_format;

extern const file_format npy_format, safetensors_format;

/* The format of a file with this start, and its header's size; or what the file seems to be instead. */
tw_status identify_format(const unsigned char prefix[PREFIX_BYTES], int64_t file_bytes,
                          const file_format **format, size_t *header_bytes);

/* The format that a path's extension asks for, or NULL. */
const file_format *format_of_path(const char *path);

/* For formats and inputs: */

/* Counts every axis, and keeps those that fit. */
void append_axis(tw_shape *shape, int64_t size);
/* A row-major tensor with no data, if the shape is within the limits. */
tw_status describe_dense(tw_type type, const tw_shape *shape, tw_tensor *tensor);
/* Of a tensor with no gaps. */
static inline int64_t bytes_of(const tw_tensor *tensor) { return tw_tensor_span(tensor).high; }
static inline int64_t elements_of(const tw_tensor *tensor) {
    return bytes_of(tensor) / tw_type_size(tensor->type);
}

/* Fails if a file that needs `needed` bytes has fewer. */
tw_status check_length(int64_t file_bytes, uint64_t needed);
uint64_t load_little_endian(const unsigned char *bytes, int count);
