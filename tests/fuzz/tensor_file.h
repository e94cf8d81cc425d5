/* A fuzzer of one format of tensor files. A tensor that is found lies inside its file, and comes back the
 * same from a header that we write. */
#pragma once
#include "formats/format.h"
#include "fuzz.h"

static inline tw_status find_in(const void *data, size_t bytes, const file_format *wanted, const char *name,
                                stored_tensor *stored) {
    unsigned char prefix[PREFIX_BYTES] = { 0 };
    const file_format *format;
    size_t header_bytes;
    memcpy(prefix, data, (size_t)tw_min((int64_t)bytes, PREFIX_BYTES));
    TW_TRY(identify_format(prefix, (int64_t)bytes, &format, &header_bytes));
    if (format != wanted)
        return TW_BAD_VALUE;
    REQUIRE(header_bytes <= bytes);
    char *header = memcpy(malloc(header_bytes), data, header_bytes);
    const tw_status status = format->parse(header, header_bytes, (int64_t)bytes, name, stored);
    free(header);
    return status;
}

static inline bool try_tensor_file(const uint8_t *data, size_t bytes, const file_format *format,
                                   const char *name) {
    stored_tensor found, again;
    if (find_in(data, bytes, format, name, &found) != TW_OK)
        return false;
    const int64_t tensor_bytes = bytes_of(&found.tensor);
    REQUIRE(found.offset > 0 && tensor_bytes >= 0 && found.offset + tensor_bytes <= (int64_t)bytes);

    tw_text file = { 0 };
    format->print(&file, &found.tensor, &(const char *){ name ? name : "out" }, 1);
    tw_text_append(&file, (const char *)data + found.offset, (size_t)tensor_bytes);
    REQUIRE(find_in(file.data, file.length, format, name, &again) == TW_OK);
    REQUIRE(again.tensor.type == found.tensor.type && again.tensor.rank == found.tensor.rank);
    REQUIRE(memcmp(again.tensor.sizes, found.tensor.sizes, sizeof found.tensor.sizes) == 0);
    REQUIRE(again.offset + tensor_bytes == (int64_t)file.length);
    tw_text_free(&file);
    return true;
}
