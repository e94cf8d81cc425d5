/* Workload files: their lines, words, options and ranges. No call is described, since it could name a file.
 */
#include "fuzz.h"
#include "range.h"
#include "series.h"
#include "workload.h"

bool was_taken;

int LLVMFuzzerInitialize(int *count, char ***words) {
    make_scratch();
    return 0;
}

static tw_status try_line(const workload_line *line) {
    request r = { "run" };
    int64_t steps;
    TW_TRY(parse_request(line->words, CALL_OPTIONS, &r));
    TW_TRY(count_steps(&r, &steps));
    for (int i = 0; steps && i < r.input_count; i++) {
        tw_text last = { 0 };
        print_step(&last, r.inputs[i], steps - 1);
        REQUIRE(last.length <= strlen(r.inputs[i]));
        tw_text_free(&last);
    }
    return TW_OK;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    const char *path = scratch_path("workload.txt");
    tw_arena arena = { 0 };
    workload_line *lines = NULL;
    int count = 0;
    write_whole(path, data, bytes);
    was_taken = read_workload(path, &arena, &lines, &count) == TW_OK;
    for (int i = 0; was_taken && i < count; i++)
        was_taken = try_line(&lines[i]) == TW_OK;
    tw_arena_free(&arena);
    return 0;
}
