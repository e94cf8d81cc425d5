/* A compiled program: its graph and options, and what its plans share. */
#pragma once
#include "ir/graph.h"
#include "plan/faults.h"
#include "plan/filter.h"
#include "plan/lookup.h"

/* A candidate that compiled badly. The list only grows, so it is read without a lock. */
typedef struct tw_rejection {
    const struct tw_rejection *next;
    tw_digest kernel;
    char reason[];
} tw_rejection;

/* The result of work on constants. Guarded by TW_LOCK_CONSTANTS. */
typedef struct tw_kept {
    struct tw_kept *next;
    tw_digest identity;
    tw_device *device;
    void *memory;
    void *filled; /* an event; NULL until the work is queued */
} tw_kept;

struct tw_program {
    tw_graph graph;
    tw_filter filter;
    tw_math math;
    bool invariant, tune, strict;
    const char *choices; /* the file; NULL for the usual one */
    int threads;
    tw_device *device; /* NULL: where the tensors are */

    uint64_t constant_mask;
    tw_tensor *constants;         /* by the graph's inputs */
    int variable_count;           /* a call's inputs, */
    int variables[TW_MAX_INPUTS]; /* and which of the graph's each is */

    tw_lookup plans;
    tw_kept *kept;
    tw_faults *_Atomic faults;
    const tw_rejection *_Atomic rejections;
};

/* The kept memory with this identity, allocated now if there is none. Needs TW_LOCK_CONSTANTS. */
tw_status tw_find_kept(tw_program *program, tw_device *device, tw_digest identity, size_t bytes,
                       tw_kept **kept);

/* Frees the kept memory, the faults and the rejections. */
void tw_free_shared(tw_program *program);

/* Why this candidate was rejected, or NULL. Sizes play no part, as they play none in generated code. */
const char *tw_find_rejection(const tw_program *program, const tw_solver *solver,
                              const tw_candidate *candidate);
tw_status tw_reject(tw_program *program, const tw_solver *solver, const tw_candidate *candidate,
                    const char *reason);
