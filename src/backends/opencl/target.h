/* An OpenCL device as plain data, and what work costs on it. */
#pragma once
#include "backends/opencl/driver.h"
#include "solver/solver.h"

/* The 32 bits of a target's `architecture`. Its l1_bytes is the local memory of one work-group. */
typedef struct {
    bool is_present : 1; /* only a device that is there has a compiler */
    bool is_cpu : 1;     /* a work-group is one thread, which runs its items in turn */
    bool has_f64 : 1, divides_exactly : 1;
    signed index : 8;
    signed lanes : 8;       /* floats that a compute unit works on at once */
    signed most_items : 12; /* in a work-group: a power of two */
} tw_opencl_traits;

tw_opencl_traits tw_traits_of(const tw_target *target);

tw_status tw_read_opencl_target(tw_cl_device device, int index, tw_target *target);
bool tw_describe_opencl_target(const char *name, tw_target *target);

/* One of the device's strings, cut to fit. */
tw_status tw_read_device_text(tw_cl_device device, unsigned name, char *text, size_t size);

bool tw_needs_f64(const tw_problem *p);
/* Objects if the problem has an f64 and the device has none. */
bool tw_require_opencl_types(const tw_problem *p, const tw_target *target, tw_offers *offers);

/* The work-group of a kernel whose items do not cooperate. */
int tw_usual_items(const tw_target *target);

/* The extra instructions that a read is worth, when neighbouring items' elements are `stride` apart. */
int tw_scatter_cost(const tw_target *target, int64_t stride);

/* Of a launch in which each item of each work-group issues so many instructions. */
tw_cost tw_opencl_cost(const tw_problem *p, const tw_target *target, int64_t groups, int items,
                       double instructions);
