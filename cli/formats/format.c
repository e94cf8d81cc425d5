#include "formats/format.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

static const file_format *const formats[] = { &npy_format, &safetensors_format };

/* What people mistake for a tensor file. */
static const struct {
    const char *start, *advice;
} foreign_files[] = {
    { "PK\3\4",
      "it is a zip archive, such as a .npz or PyTorch file: save the tensor as .npy or .safetensors" },
    { "\x80", "it looks like a Python pickle: save the tensor as .npy or .safetensors" },
    { "version https://git-lfs", "it is a Git LFS pointer, not the file itself: run 'git lfs pull'" },
    { "GGUF", "it is a GGUF file, not .npy or .safetensors" },
    { "\x89HDF", "it is an HDF5 file, not .npy or .safetensors" },
    { "\x1f\x8b", "it is compressed with gzip: unpack it first" },
};

static bool is_text(const unsigned char *bytes, int64_t count) {
    for (int64_t i = 0; i < count; i++)
        if (bytes[i] < '\t')
            return false;
    return true;
}

static tw_status refuse_foreign(const unsigned char prefix[PREFIX_BYTES], int64_t file_bytes) {
    enum { SHORTEST_FILE = 10 };
    if (file_bytes == 0)
        return TW_FAIL(TW_BAD_VALUE, "the file is empty");
    if (file_bytes < SHORTEST_FILE)
        return TW_FAIL(TW_BAD_VALUE, "the file is truncated, or no tensor file: it has only %d bytes",
                       (int)file_bytes);
    for (int i = 0; i < TW_COUNT(foreign_files); i++)
        if (memcmp(prefix, foreign_files[i].start, strlen(foreign_files[i].start)) == 0)
            return TW_FAIL(TW_BAD_VALUE, "%s", foreign_files[i].advice);
    if (is_text(prefix, tw_min(file_bytes, PREFIX_BYTES)))
        return TW_FAIL(TW_BAD_VALUE, "it looks like text, not a .npy or .safetensors file");
    return TW_FAIL(TW_BAD_VALUE, "it is not a .npy or .safetensors file");
}

tw_status identify_format(const unsigned char prefix[PREFIX_BYTES], int64_t file_bytes,
                          const file_format **format, size_t *header_bytes) {
    for (int i = 0; i < TW_COUNT(formats); i++) {
        uint64_t claimed;
        if (!formats[i]->recognise(prefix, &claimed))
            continue;
        if (claimed > formats[i]->max_header_bytes)
            return TW_FAIL(TW_BAD_VALUE, "its %s header claims %" PRIu64 " bytes, and the limit is %" PRIu64,
                           formats[i]->extension, claimed, formats[i]->max_header_bytes);
        *format = formats[i];
        *header_bytes = (size_t)claimed;
        return check_length(file_bytes, claimed);
    }
    return refuse_foreign(prefix, file_bytes);
}

const file_format *format_of_path(const char *path) {
    const char *extension = strrchr(path, '.');
    for (int i = 0; extension && i < TW_COUNT(formats); i++)
        if (strcasecmp(extension, formats[i]->extension) == 0)
            return formats[i];
    return NULL;
}

void append_axis(tw_shape *shape, int64_t size) {
    if (shape->rank < TW_MAX_RANK)
        shape->sizes[shape->rank] = size;
    shape->rank++;
}

tw_status describe_dense(tw_type type, const tw_shape *shape, tw_tensor *tensor) {
    if (shape->rank > TW_MAX_RANK)
        return TW_FAIL(TW_BAD_VALUE, "the tensor has %" PRId64 " axes, and the limit is %d", shape->rank,
                       TW_MAX_RANK);
    if (!tw_shape_fits(shape))
        return TW_FAIL(TW_BAD_VALUE, "the tensor is too large: the limit is 2^48 elements");
    *tensor = tw_dense(NULL, type, (int)shape->rank, shape->sizes);
    return TW_OK;
}

tw_status check_length(int64_t file_bytes, uint64_t needed) {
    if (needed <= (uint64_t)file_bytes)
        return TW_OK;
    return TW_FAIL(TW_BAD_VALUE, "the file is truncated: it has %" PRId64 " bytes, and needs %" PRIu64,
                   file_bytes, needed);
}

uint64_t load_little_endian(const unsigned char *bytes, int count) {
    uint64_t value = 0;
    memcpy(&value, bytes, (size_t)count);
    return value;
}
