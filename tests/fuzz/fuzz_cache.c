/* Entries of the kernel cache. As a file, the input is a miss unless its checksum is right, which no fuzzer
 * will guess. So it is also written as an entry's label and data. Both must be fit to list. */
#include "commands.h"
#include "formats/scan.h"
#include "fuzz.h"
#include "jit/cache.h"

#define KEY ((tw_digest){ .high = 1, .low = 2 })
#define ENTRY "kernels/00000000000000010000000000000002"

bool was_taken;

int LLVMFuzzerInitialize(int *count, char ***words) {
    make_scratch();
    return tw_cache_prepare();
}

static void list_as_json(void) {
    tw_text out = { 0 };
    REQUIRE(cache_list_command(&(series){ &(request){ .given = OPTION(JSON) } }, &out) == TW_OK);
    scanner s = { out.data, out.data + out.length };
    scan_skip(&s);
    REQUIRE(scan_finish(&s, out.data, "the list") == TW_OK);
    tw_text_free(&out);
}

static void require_entry(const uint8_t *data, size_t bytes) {
    size_t found_bytes;
    void *found = tw_cache_read(KEY, &found_bytes);
    REQUIRE(data ? found && found_bytes == bytes && memcmp(found, data, bytes) == 0 : !found);
    free(found);
}

static void require_label(const tw_cache_label *label) {
    tw_arena arena = { 0 };
    tw_cache_file *files;
    int count;
    REQUIRE(tw_cache_survey(&arena, &files, &count) == TW_OK && count == 1);
    REQUIRE(files->state == TW_SOUND_ENTRY && strlen(files->label.kernel) < sizeof label->kernel);
    REQUIRE(strlen(files->label.architecture) < sizeof label->architecture);
    REQUIRE(strncmp(files->label.kernel, label->kernel, sizeof label->kernel - 1) == 0);
    tw_arena_free(&arena);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    write_whole(scratch_path(ENTRY), data, bytes);
    require_entry(NULL, 0);
    list_as_json();

    tw_cache_label label;
    was_taken = bytes > sizeof label;
    if (was_taken) {
        memcpy(&label, data, sizeof label);
        tw_cache_write(KEY, &label, data + sizeof label, bytes - sizeof label);
        require_entry(data + sizeof label, bytes - sizeof label);
        require_label(&label);
        list_as_json();
    }
    return 0;
}
