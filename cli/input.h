/* One NAME=VALUE argument: a number, DTYPE:SHAPE or FILE[:TENSOR], and then :const or :nhwc. */
#pragma once
#include "base/arena.h"
#include "formats/format.h"
#include "ir/positions.h"

typedef struct {
    const char *argument; /* as typed; NULL until it is given */
    const char *name;
    bool is_constant, is_channels_last;
    tw_positions positions;
    const char *path; /* NULL for a number or random data */
    stored_tensor stored;
    tw_tensor tensor; /* on the host, with no data until it is loaded */
} input;

/* Reads no more of a file than its header. `value` is the part of in->argument after the '='. */
tw_status describe_input(input *in, const char *value, tw_arena *arena);
tw_status load_input(input *in, tw_arena *arena);

/* Gives a host tensor with no gaps zeroed memory, aligned to a cache line. */
tw_status allocate_tensor(tw_tensor *tensor, tw_arena *arena);
