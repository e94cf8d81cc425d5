/* cpu.elementwise: a problem with no product is its epilogue, interpreted a block at a time. */
#include "backends/cpu/elementwise.h"

#include "backends/cpu/interpreter.h"
#include "backends/cpu/share.h"
#include "backends/cpu/target.h"
#include "backends/cpu/team_kernel.h"

enum {
    BLOCK_ELEMENTS = 512,       /* a few such values fit in L1 together */
    TRANSPOSED_ELEMENTS = 8192, /* memory gives runs of several lines far faster than single ones */
    TRANSPOSED_COLUMNS = 64,
    MOST_HELD_ELEMENTS = 1 << 19, /* in a block of every node, which keeps scratch to a few MiB */
    GATHERED_ELEMENTS = 4096,     /* whole entries, and several, whose waits for memory overlap */
    TASKS_PER_THREAD = 16
};

enum { THREADS, BLOCK_ROWS, BLOCK_COLUMNS };

static int64_t count_blocks(const tw_problem *p, tw_block_size size) {
    return tw_batches(p) * tw_ceil_div(tw_rows(p), size.rows) * tw_ceil_div(tw_columns(p), size.columns);
}

/* Blocks are numbered in row-major order. */
static void compute_blocks(tw_interpreter *interpreter, int64_t first, int64_t end) {
    const tw_problem *p = interpreter->epilogue->problem;
    const tw_block_size size = interpreter->epilogue->size;
    const int64_t rows = tw_rows(p), columns = tw_columns(p);
    const int64_t across = tw_ceil_div(columns, size.columns), down = tw_ceil_div(rows, size.rows);
    for (int64_t block = first; block < end; block++) {
        const int64_t row = block / across % down * size.rows, column = block % across * size.columns;
        if (block == first || (row == 0 && column == 0))
            tw_interpreter_enter_batch(interpreter, block / across / down);
        tw_interpreter_enter_block(interpreter, row, column);
        const tw_block_size part = { tw_min(size.rows, rows - row), tw_min(size.columns, columns - column) };
        tw_interpret(interpreter, 0, part);
    }
}

static void work(const tw_kernel *kernel, const tw_value *buffers, void *scratch, tw_share *share) {
    const tw_team_kernel *self = (const tw_team_kernel *)kernel;
    const int64_t blocks = count_blocks(self->epilogue.problem, self->epilogue.size);
    const int64_t per_task = tw_ceil_div(blocks, self->team.tasks);
    tw_interpreter interpreter;
    tw_interpreter_start(&interpreter, &self->epilogue, buffers, scratch);
    for (int64_t task; tw_take_task(share, &task);)
        compute_blocks(&interpreter, task * per_task, tw_min(blocks, (task + 1) * per_task));
}

static tw_team team_for(const tw_problem *p, tw_block_size size, int threads) {
    const int64_t tasks =
        threads == 1 ? 1 : tw_min(count_blocks(p, size), (int64_t)threads * TASKS_PER_THREAD);
    return (tw_team){ work, threads, tasks, tw_epilogue_scratch_bytes(p, size) };
}

static bool transposes(const tw_problem *p) {
    for (int t = 0; t < p->tensor_count; t++)
        if (tw_row_stride(p, t) != 0 && tw_abs(tw_row_stride(p, t)) < tw_abs(tw_column_stride(p, t)))
            return true;
    return false;
}

static tw_block_size choose_block(const tw_problem *p) {
    int64_t elements = p->has_lookups ? GATHERED_ELEMENTS : BLOCK_ELEMENTS, widest = elements;
    if (transposes(p)) {
        elements = tw_min(TRANSPOSED_ELEMENTS, MOST_HELD_ELEMENTS / p->node_count);
        widest = tw_max(TRANSPOSED_COLUMNS, elements / tw_rows(p));
    }
    const int64_t columns = tw_min(tw_columns(p), widest);
    return (tw_block_size){ tw_min(tw_rows(p), elements / columns), columns };
}

tw_candidate tw_elementwise_candidate(const tw_problem *p, const tw_target *target, int threads) {
    const tw_block_size size = choose_block(p);
    const tw_team team = team_for(p, size, threads);
    const double bytes = tw_problem_bytes(p);
    return (tw_candidate){
        p,
        { [THREADS] = threads, [BLOCK_ROWS] = (int32_t)size.rows, [BLOCK_COLUMNS] = (int32_t)size.columns },
        .workspace_bytes = tw_team_workspace_bytes(&team),
        .cost = { .launch_s = tw_launch_seconds(threads),
                  .math_s = tw_epilogue_cycles(p, tw_isa_of(target), size) / target->clock_hz / threads,
                  .memory_s = bytes / tw_bytes_per_second(target, threads, bytes) },
    };
}

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    if (p->product_count > 0 || p->reduced_axes) {
        tw_object(offers, p->reduced_axes ? "takes no reductions" : "takes no products");
        return;
    }
    const tw_candidate alone = tw_elementwise_candidate(p, target, 1);
    tw_offer(offers, &alone);
    const int64_t worthwhile = tw_worthwhile_threads(tw_cost_seconds(&alone.cost), target);
    const int threads = (int)tw_min(worthwhile, count_blocks(p, choose_block(p)));
    if (threads > 1) {
        const tw_candidate together = tw_elementwise_candidate(p, target, threads);
        tw_offer(offers, &together);
    }
}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    const tw_problem *p = candidate->problem;
    const tw_block_size size = { candidate->knobs[BLOCK_ROWS], candidate->knobs[BLOCK_COLUMNS] };
    const tw_team_kernel draft = { .team = team_for(p, size, candidate->knobs[THREADS]) };
    return tw_make_team_kernel(&draft, sizeof draft, p, tw_isa_of(target)->loops, size, kernel);
}

const tw_solver tw_cpu_elementwise_solver = {
    .name = "cpu.elementwise",
    .file = "src/backends/cpu/elementwise.c",
    .device = TW_CPU,
    .knob_names = { [THREADS] = "threads", [BLOCK_ROWS] = "block_m", [BLOCK_COLUMNS] = "block_n" },
    .propose = propose,
    .bind = bind,
};
