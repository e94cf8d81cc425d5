#include "backends/cpu/team_kernel.h"

#include <stdlib.h>
#include <string.h>

#include "solver/indices.h"

static tw_status run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const tw_team_kernel *self = (const tw_team_kernel *)kernel;
    TW_TRY(tw_check_indices(self->epilogue.problem, buffers));
    tw_team_run(&self->team, kernel, buffers, context);
    return TW_OK;
}

static void free_kernel(tw_kernel *kernel) {
    tw_epilogue_free(&((tw_team_kernel *)kernel)->epilogue);
    free(kernel);
}

tw_status tw_make_team_kernel(const tw_team_kernel *draft, size_t bytes, const tw_problem *p,
                              const tw_loops *loops, tw_block_size block, tw_kernel **kernel) {
    tw_team_kernel *self = malloc(bytes);
    if (!self)
        return TW_OUT_OF_MEMORY();
    memcpy(self, draft, bytes);
    self->kernel = (tw_kernel){ run, free_kernel };
    const tw_status status = tw_epilogue_compile(p, loops, block, &self->epilogue);
    if (status == TW_OK)
        *kernel = &self->kernel;
    else
        free_kernel(&self->kernel);
    return status;
}
