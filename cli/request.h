/* The command line, sorted into words and options. */
#pragma once
#include "base/text.h"

typedef enum {
    OPTION_OUTPUT,
    OPTION_CHECK,
    OPTION_TARGET,
    OPTION_COMPILE,
    OPTION_SECONDS,
    OPTION_MIN_US,
    OPTION_CUTS,
    OPTION_PIN,
    OPTION_MAX_SIZE,
    OPTION_WORKLOAD,
    OPTION_DEVICE,
    OPTION_SOLVER,
    OPTION_SOLVERS,
    OPTION_ALL,
    OPTION_MATH,
    OPTION_THREADS,
    OPTION_INVARIANT,
    OPTION_STRICT,
    OPTION_CHOICES,
    OPTION_FRESH,
    OPTION_PLUGIN,
    OPTION_PROFILE,
    OPTION_TRACE,
    OPTION_PLOT,
    OPTION_CSV,
    OPTION_JSON,
    OPTION_HELP,
    OPTION_VERSION,
    OPTION_COUNT
} option_id;

typedef unsigned option_set;
#define OPTION(name) (1U << OPTION_##name)

enum { MAX_SOLVER_OPTIONS = 32 };

typedef struct {
    const char *text;
    bool is_several; /* from --solvers, whose commas part contenders instead of listing fallbacks */
} solver_option;

typedef struct {
    const char *command, *action, *program; /* NULL if the words run out first. Only cache has an action */
    char **child;                           /* the command that blas runs, with its arguments */
    int input_count, output_count, solver_count;
    const char *inputs[TW_MAX_INPUTS], *outputs[TW_MAX_OUTPUTS];
    solver_option solvers[MAX_SOLVER_OPTIONS];
    option_set given;
    const char *target, *workload, *trace, *plot, *device_name;
    int64_t max_bytes;
    tw_device_id device;
    tw_options options;
    tw_tune_options tuning;
} request;

/* Adds `words`, which end with NULL and must outlast the request. Loads the plug-ins that they name. */
tw_status parse_request(char **words, option_set allowed, request *r);
/* The first of a set that is not empty. */
const char *name_of_option(option_set set);

/* A line of help for each. */
void print_options(tw_text *out, option_set set);
