#include "plan/program.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

tw_status tw_find_kept(tw_program *program, tw_device *device, tw_digest identity, size_t bytes,
                       tw_kept **kept) {
    for (*kept = program->kept; *kept; *kept = (*kept)->next)
        if ((*kept)->device == device && tw_digest_equal((*kept)->identity, identity))
            return TW_OK;
    tw_kept *made = malloc(sizeof *made);
    if (!made)
        return TW_OUT_OF_MEMORY();
    *made = (tw_kept){ program->kept, identity, device };
    const tw_status status = device->alloc(device, bytes, &made->memory);
    if (status == TW_OK)
        *kept = program->kept = made;
    else
        free(made);
    return status;
}

static tw_digest kernel_digest(const tw_solver *solver, const tw_candidate *candidate) {
    tw_digest digest = { 0 };
    tw_digest_add_string(&digest, solver->name);
    tw_digest_add(&digest, candidate->knobs, sizeof candidate->knobs);
    tw_digest_add_epilogue(&digest, candidate->problem);
    return digest;
}

const char *tw_find_rejection(const tw_program *program, const tw_solver *solver,
                              const tw_candidate *candidate) {
    const tw_rejection *rejection = atomic_load(&((tw_program *)program)->rejections);
    if (!rejection)
        return NULL;
    for (const tw_digest kernel = kernel_digest(solver, candidate); rejection; rejection = rejection->next)
        if (tw_digest_equal(rejection->kernel, kernel))
            return rejection->reason;
    return NULL;
}

tw_status tw_reject(tw_program *program, const tw_solver *solver, const tw_candidate *candidate,
                    const char *reason) {
    const size_t reason_bytes = strlen(reason) + 1;
    tw_rejection *rejection = malloc(sizeof *rejection + reason_bytes);
    if (!rejection)
        return TW_OUT_OF_MEMORY();
    rejection->kernel = kernel_digest(solver, candidate);
    memcpy(rejection->reason, reason, reason_bytes);
    rejection->next = atomic_load(&program->rejections);
    while (!atomic_compare_exchange_weak(&program->rejections, &rejection->next, rejection))
        continue;
    return TW_OK;
}

static void free_kept(tw_kept *kept) {
    tw_device *device = kept->device;
    bool switched;
    if (device->enter(device, &switched) == TW_OK) {
        if (kept->filled)
            device->forget(device, kept->filled);
        device->free(device, kept->memory);
        device->leave(device, switched);
    }
    free(kept);
}

void tw_free_shared(tw_program *program) {
    for (tw_kept *kept = program->kept, *next; kept; kept = next) {
        next = kept->next;
        free_kept(kept);
    }
    tw_free_faults(program->faults);
    for (const tw_rejection *rejection = program->rejections, *next; rejection; rejection = next) {
        next = rejection->next;
        free((void *)rejection);
    }
}

void tw_program_free(tw_program *program) {
    if (!program)
        return;
    tw_lookup_clear(&program->plans);
    tw_free_shared(program);
    tw_graph_free(&program->graph);
    free(program);
}
