/* The OpenCL back end: its solvers, and its part of `doctor`. */
#include "backends/opencl/backend.h"

#include <inttypes.h>

#include "backends/opencl/device.h"
#include "backends/opencl/solvers.h"

static void diagnose_device(tw_text *report, const tw_opencl_device *device) {
    const tw_target *target = &device->device.target;
    const tw_opencl_traits traits = tw_traits_of(target);
    tw_text_printf(report, "%s, %d compute units, %" PRId64 " KiB of local memory, %s\n    %s\n",
                   target->name, target->cores, target->l1_bytes >> 10,
                   traits.has_f64 ? "with f64" : "no f64", device->driver);
}

static void diagnose(tw_text *report) {
    int count;
    if (tw_list_opencl_devices(&(const tw_cl_device *){ NULL }, &count) != TW_OK)
        tw_text_printf(report, "  %s\n", tw_last_error());
    for (int i = 0; i < count; i++) {
        tw_device *device;
        tw_text_printf(report, "  opencl:%d: ", i);
        if (tw_open_opencl(i, &device) == TW_OK)
            diagnose_device(report, (const tw_opencl_device *)device);
        else
            tw_text_printf(report, "%s\n", tw_last_error());
    }
}

static const tw_solver *const solvers[] = { &tw_opencl_tiled_solver, &tw_opencl_direct_solver,
                                            &tw_opencl_elementwise_solver, &tw_opencl_reduce_solver, NULL };

const tw_backend tw_opencl_backend = {
    "opencl", TW_OPENCL, solvers, "xe_hpg", tw_open_opencl, tw_describe_opencl_target, diagnose,
};
