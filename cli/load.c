#include "load.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

/* Looks before it opens, since opening a pipe could wait for ever. */
static tw_status open_file(const char *path, FILE **file, int64_t *bytes) {
    struct stat info;
    if (stat(path, &info) != 0)
        return TW_FAIL(TW_BAD_VALUE, "%s", strerror(errno));
    if (!S_ISREG(info.st_mode))
        return TW_FAIL(TW_BAD_VALUE, "it is %s, not a file",
                       S_ISDIR(info.st_mode) ? "a directory" : "a pipe or a device");
    *bytes = info.st_size;
    *file = fopen(path, "rb");
    return *file ? TW_OK : TW_FAIL(TW_BAD_VALUE, "%s", strerror(errno));
}

static tw_status read_at(FILE *file, int64_t offset, void *data, size_t bytes) {
    if (fseeko(file, offset, SEEK_SET) == 0 && fread(data, 1, bytes, file) == bytes)
        return TW_OK;
    return TW_FAIL(TW_FAILED, "cannot read it: %s", feof(file) ? "it ends early" : strerror(errno));
}

static tw_status read_header(FILE *file, int64_t file_bytes, const char *name, stored_tensor *stored) {
    unsigned char prefix[PREFIX_BYTES] = { 0 };
    const file_format *format;
    size_t header_bytes;
    TW_TRY(read_at(file, 0, prefix, (size_t)tw_min(file_bytes, PREFIX_BYTES)));
    TW_TRY(identify_format(prefix, file_bytes, &format, &header_bytes));
    char *header = malloc(header_bytes);
    tw_status status = header ? read_at(file, 0, header, header_bytes) : TW_OUT_OF_MEMORY();
    if (status == TW_OK)
        status = format->parse(header, header_bytes, file_bytes, name, stored);
    free(header);
    return status;
}

tw_status find_stored_tensor(const char *path, const char *name, stored_tensor *stored) {
    FILE *file;
    int64_t file_bytes;
    TW_TRY(open_file(path, &file, &file_bytes));
    const tw_status status = read_header(file, file_bytes, name, stored);
    fclose(file);
    return status;
}

static void swap_bytes(char *data, int64_t bytes, int element_bytes) {
    for (char *element = data; element < data + bytes; element += element_bytes)
        for (int low = 0, high = element_bytes - 1; low < high; low++, high--) {
            const char byte = element[low];
            element[low] = element[high];
            element[high] = byte;
        }
}

tw_status load_stored_tensor(const char *path, const stored_tensor *stored, void *data) {
    FILE *file;
    int64_t file_bytes;
    TW_TRY(open_file(path, &file, &file_bytes));
    const tw_status status = read_at(file, stored->offset, data, (size_t)bytes_of(&stored->tensor));
    fclose(file);
    if (status == TW_OK && stored->is_big_endian)
        swap_bytes(data, bytes_of(&stored->tensor), tw_type_size(stored->tensor.type));
    return status;
}
