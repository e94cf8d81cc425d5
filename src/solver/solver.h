/* A solver is one algorithm. It objects to a problem, or offers candidates with estimates; the planner
 * picks one, and the solver binds it to a kernel. */
#pragma once
#include "base/arena.h"
#include "solver/device.h"
#include "solver/problem.h"

enum { TW_MAX_KNOBS = 12, TW_MAX_CHILDREN = 3 };

typedef struct tw_solver tw_solver;

/* Arithmetic and memory traffic overlap; the other terms add. */
typedef struct {
    double launch_s, math_s, memory_s, epilogue_s;
} tw_cost;

double tw_cost_seconds(const tw_cost *cost);

/* Work to be done before a candidate's own, into a buffer from tw_offers_buffer. A child that reads only
 * constants runs once: its result belongs to the program, and equal children of other plans share it. */
typedef struct {
    const tw_problem *problem;
    const tw_solver *solver; /* for a layout that is private to the two; NULL lets the planner choose */
} tw_child;

typedef struct {
    const tw_problem *problem;   /* as proposed, or rewritten to read the children's results */
    int32_t knobs[TW_MAX_KNOBS]; /* with the solver's name, these are the whole choice */
    int child_count;
    tw_child children[TW_MAX_CHILDREN];
    size_t workspace_bytes; /* arrives dirty, aligned to 64 bytes */
    tw_cost cost;           /* children aside */
} tw_candidate;

/* What one solver says about one problem. Running out of memory is remembered, and fails the call. */
typedef struct {
    tw_arena *arena;
    bool failed;
    const char *objection;
    int count;
    tw_candidate *candidates;
    int first_buffer, buffer_count;
    size_t *buffer_bytes;
} tw_offers;

void tw_offer(tw_offers *offers, const tw_candidate *candidate);
/* Says why the solver does not apply. Returns false, for `return tw_object(...)` in a check. */
bool tw_object(tw_offers *offers, const char *format, ...) TW_PRINTF(2);
/* A copy that lives as long as the candidates, or NULL. */
void *tw_offers_keep(tw_offers *offers, const void *data, size_t bytes);
/* The number of a new buffer, aligned to 64 bytes. Candidates may share it; unused ones cost nothing. */
int tw_offers_buffer(tw_offers *offers, size_t bytes);

/* A candidate bound to its sizes. It is immutable, and holds nothing of the candidate's memory. */
typedef struct tw_kernel tw_kernel;
struct tw_kernel {
    /* Allocates nothing. `buffers` is indexed by tw_tensor_info.buffer. */
    tw_status (*run)(const tw_kernel *, const tw_value *buffers, const tw_context *);
    void (*free)(tw_kernel *);
};

/* A compiled source. It belongs to its back end's cache, and lasts as long as the process. */
typedef struct {
    const void *image;
    size_t image_bytes;
    const char *report; /* the compiler's */
} tw_binary;

struct tw_solver {
    const char *name;
    const char *file; /* where its choices are made */
    tw_device_kind device;
    enum {
        TW_OWN,
        TW_LAST_RESORT /* ours, but slow: it runs only where nothing else applies, or when named */
    } kind;
    const char *knob_names[TW_MAX_KNOBS];

    /* Pure: loads no library and opens no device. */
    void (*propose)(const tw_problem *, const tw_target *, tw_offers *);
    /* Both are NULL unless it generates code, and neither needs a device. `compile` gives TW_UNSUPPORTED
     * if the result would be slow, and the planner then takes the next candidate. */
    void (*render)(const tw_candidate *, const tw_target *, tw_text *source);
    tw_status (*compile)(const tw_candidate *, const tw_target *, const char *source, const tw_binary **);
    tw_status (*bind)(const tw_candidate *, const tw_target *, const tw_binary *, tw_device *, tw_kernel **);
};

/* One kind of device, and the solvers that run on it. */
typedef struct {
    const char *name;
    tw_device_kind kind;
    const tw_solver *const *solvers; /* ends with NULL */
    const char *target_names;        /* for messages */
    tw_status (*open)(int index, tw_device **device);
    /* Describes hardware that need not be present. False if the name is not one of this back end's. */
    bool (*describe)(const char *name, tw_target *target);
    /* Indented lines: what was found, what is missing, and how to get it. */
    void (*diagnose)(tw_text *report);
} tw_backend;
