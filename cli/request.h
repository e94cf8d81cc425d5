/* The command line, sorted into words and options. */
#pragma once
#include "base/text.h"

typedef enum {
    OPTION_OUTPUT,
    OPTION_CHECK,
    OPTION_TARGET,
    OPTION_COMPILE,
    OPTION_DEVICE,
    OPTION_SOLVER,
    OPTION_MATH,
    OPTION_THREADS,
    OPTION_INVARIANT,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT
} option_id;

typedef unsigned option_set;
#define OPTION(name) (1U << OPTION_##name)

typedef struct {
    const char *command, *program; /* NULL if the words run out first */
    int input_count, output_count;
    const char *inputs[TW_MAX_INPUTS], *outputs[TW_MAX_OUTPUTS];
    option_set given;
    const char *target;
    tw_device_id device;
    tw_options options;
} request;

tw_status parse_request(int argc, char **argv, request *r);
tw_status refuse_other_options(const request *r, option_set allowed);

/* A line of help for each. */
void print_options(tw_text *out, option_set set);
