/* Cuts a bound graph into problems, and names the memory that passes between them. */
#pragma once
#include "ir/term.h"
#include "solver/problem.h"

enum { TW_MAX_BUFFERS = TW_FAULT_BUFFER + 1, TW_MAX_KERNELS = 1024 };

/* The ways to cut around one product. */
typedef enum {
    TW_FUSED,    /* with its epilogue, and with a second product that shares an operand */
    TW_UNPAIRED, /* with its epilogue only */
    TW_UNFUSED,  /* alone: its epilogue is another kernel's */
    TW_REDUCED,  /* as the first, and with the reductions of its rows too */
    /* Added to any of those: other kernels first write out the values of its quantised operands. */
    TW_WRITTEN_OUT
} tw_fusion;

static inline bool tw_writes_out(tw_fusion fusion) { return fusion >= TW_WRITTEN_OUT; }
static inline tw_fusion tw_looseness(tw_fusion fusion) { return fusion % TW_WRITTEN_OUT; }
static inline tw_fusion tw_with_looseness(tw_fusion fusion, tw_fusion looseness) {
    return fusion - tw_looseness(fusion) + looseness;
}

typedef struct {
    enum {
        TW_CALLERS,   /* the graph's inputs come first, and then its outputs */
        TW_COMPUTED,  /* a number that the host works out */
        TW_TEMPORARY, /* lasts for one call */
        TW_KEPT       /* made once from constants, and owned by the program */
    } role;
    size_t bytes;
    tw_digest identity; /* of a constant's contents */
} tw_buffer;

/* buffers[result] = op(buffers[args]...), or the literal. */
typedef struct {
    tw_op op;
    tw_type type, from;
    int result, args[TW_MAX_ARITY];
    tw_value literal;
} tw_number_step;

typedef struct {
    const tw_problem *problem; /* NULL if no problem can hold its tensors, nodes or strides */
    bool once;                 /* it fills kept buffers */
} tw_piece;

typedef struct {
    int piece_count, buffer_count, number_count;
    tw_piece *pieces; /* in running order */
    tw_buffer *buffers;
    tw_number_step *numbers;
    uint64_t paired, with_epilogue, decoding, reducible; /* a bit for each product of which that is true */
} tw_cut;

typedef struct {
    const tw_bound *bound;
    const tw_tensor *outputs;
    tw_device_kind kind; /* the target's */
    int alignment;       /* likewise */
    tw_math math;
    bool invariant;
} tw_job;

/* `fusions` has an entry for each of the graph's products, in order. The cut lives in the graph's arena. */
tw_status tw_cut_graph(const tw_job *job, const tw_fusion *fusions, tw_cut *cut);
tw_status tw_add_buffer(tw_arena *arena, tw_cut *cut, tw_buffer buffer, int *index);
