/* Checks of the caller's arguments. Each message names the argument and the cause. */
#pragma once
#include "plan/plan.h"

/* The tensors that a call was given. `outputs` is NULL where they are left to the program. */
typedef struct {
    const tw_tensor *inputs, *outputs;
    int input_count, output_count;
} tw_arguments;

/* Reads a struct that begins with its size, so that callers built for a smaller one still work. */
tw_status tw_read_sized(const char *name, const void *given, void *copy, size_t size);

/* Counts, types and ranks: enough to sign the call, and cheap enough for every call. */
tw_status tw_check_arguments(const tw_program *program, const tw_arguments *arguments);
/* Everything in a tensor's description. */
tw_status tw_check_description(const char *name, const tw_tensor *tensor);
/* That a tensor with elements has an address, aligned to one. */
tw_status tw_check_data(const char *name, const tw_tensor *tensor);

/* Addresses, and overlap. Sets a bit of `*overwritten` for each of the graph's inputs that is an output. */
tw_status tw_check_memory(const tw_plan *plan, const tw_arguments *arguments, uint64_t *overwritten);

const char *tw_output_name(const tw_program *program, int index);
