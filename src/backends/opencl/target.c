#include "backends/opencl/target.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum { INTEL = 0x8086, MOST_ITEMS = 1024, USUAL_ITEMS = 64, SCATTERED_READ = 20 };

/* OpenCL reports neither a GPU's width nor any bandwidth. These guesses only rank candidates, so a target
 * claims no peaks. */
enum { INTEL_GPU_LANES = 8, OTHER_GPU_LANES = 64 };
#define BYTES_PER_LANE_AND_CLOCK_ON_A_CPU 0.5
#define BYTES_PER_LANE_AND_CLOCK_ON_A_GPU 0.06
#define CPU_INSTRUCTIONS_PER_CLOCK 2.5
#define GPU_CLOCKS_PER_INSTRUCTION 4.0 /* of an item that has no others to take turns with */
#define LAUNCH_S 1e-5

typedef union {
    tw_opencl_traits traits;
    int architecture;
} packed_traits;

tw_opencl_traits tw_traits_of(const tw_target *target) {
    return (packed_traits){ .architecture = target->architecture }.traits;
}

static void set_traits(tw_target *target, tw_opencl_traits traits) {
    target->architecture = (packed_traits){ traits }.architecture;
    target->kind = TW_OPENCL;
    target->alignment = 16;
}

/* An answer of 32 or 64 bits, or zero if there is none. */
static int64_t ask(tw_cl_device device, unsigned name) {
    union {
        uint32_t narrow;
        int64_t wide;
    } answer = { .wide = 0 };
    size_t bytes = 0;
    tw_cl.clGetDeviceInfo(device, name, sizeof answer, &answer, &bytes);
    return bytes == sizeof answer.narrow ? answer.narrow : answer.wide;
}

tw_status tw_read_device_text(tw_cl_device device, unsigned name, char *text, size_t size) {
    char whole[1024];
    TW_TRY(TW_CL_CALL(clGetDeviceInfo, device, name, sizeof whole, whole, NULL));
    snprintf(text, size, "%.*s", (int)size - 1, whole);
    return TW_OK;
}

static int power_of_two_within(int64_t limit, int most) {
    while (most > 1 && most > limit)
        most /= 2;
    return most;
}

tw_status tw_read_opencl_target(tw_cl_device device, int index, tw_target *target) {
    const int64_t megahertz = ask(device, TW_CL_DEVICE_MAX_CLOCK_FREQUENCY);
    const bool is_cpu = ask(device, TW_CL_DEVICE_TYPE) & TW_CL_DEVICE_TYPE_CPU;
    const int gpu_lanes = ask(device, TW_CL_DEVICE_VENDOR_ID) == INTEL ? INTEL_GPU_LANES : OTHER_GPU_LANES;
    const tw_opencl_traits traits = {
        .is_present = true,
        .index = index,
        .is_cpu = is_cpu,
        .has_f64 = ask(device, TW_CL_DEVICE_DOUBLE_FP_CONFIG) != 0,
        .divides_exactly =
            (ask(device, TW_CL_DEVICE_SINGLE_FP_CONFIG) & TW_CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT) != 0,
        .lanes =
            is_cpu ? power_of_two_within(ask(device, TW_CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT), 16) : gpu_lanes,
        .most_items = power_of_two_within(ask(device, TW_CL_DEVICE_MAX_WORK_GROUP_SIZE), MOST_ITEMS),
    };
    *target = (tw_target){ .cores = (int)tw_max(1, ask(device, TW_CL_DEVICE_MAX_COMPUTE_UNITS)),
                           .clock_hz = megahertz ? 1e6 * (double)megahertz : 1e9,
                           .l1_bytes = ask(device, TW_CL_DEVICE_LOCAL_MEM_SIZE),
                           .l2_bytes = ask(device, TW_CL_DEVICE_GLOBAL_MEM_CACHE_SIZE) };
    set_traits(target, traits);
    return tw_read_device_text(device, TW_CL_DEVICE_NAME, target->name, sizeof target->name);
}

/* An Intel Arc A770. */
bool tw_describe_opencl_target(const char *name, tw_target *target) {
    if (strcmp(name, "xe_hpg") != 0)
        return false;
    *target =
        (tw_target){ "xe_hpg", .cores = 512, .clock_hz = 2.1e9, .l1_bytes = 64 << 10, .l2_bytes = 16 << 20 };
    set_traits(target, (tw_opencl_traits){ .lanes = INTEL_GPU_LANES, .most_items = MOST_ITEMS });
    return true;
}

bool tw_needs_f64(const tw_problem *p) {
    for (int i = 0; i < p->node_count; i++)
        if (p->nodes[i].type == TW_F64)
            return true;
    return false;
}

bool tw_require_opencl_types(const tw_problem *p, const tw_target *target, tw_offers *offers) {
    return tw_traits_of(target).has_f64 || !tw_needs_f64(p) || tw_object(offers, "this device has no f64");
}

int tw_usual_items(const tw_target *target) {
    const tw_opencl_traits traits = tw_traits_of(target);
    return traits.is_cpu ? 1 : (int)tw_min(USUAL_ITEMS, traits.most_items);
}

int tw_scatter_cost(const tw_target *target, int64_t stride) {
    return !tw_traits_of(target).is_cpu && tw_abs(stride) > 1 ? SCATTERED_READ : 0;
}

tw_cost tw_opencl_cost(const tw_problem *p, const tw_target *target, int64_t groups, int items,
                       double instructions) {
    const tw_opencl_traits traits = tw_traits_of(target);
    const double turns = (double)groups * (double)tw_ceil_div(items, traits.lanes) / target->cores;
    const double clocks_per_instruction =
        traits.is_cpu ? (double)tw_ceil_div(groups, target->cores) * items / CPU_INSTRUCTIONS_PER_CLOCK
                      : fmax(turns, GPU_CLOCKS_PER_INSTRUCTION);
    const double bytes_per_s =
        target->cores * target->clock_hz * traits.lanes *
        (traits.is_cpu ? BYTES_PER_LANE_AND_CLOCK_ON_A_CPU : BYTES_PER_LANE_AND_CLOCK_ON_A_GPU);
    return (tw_cost){ .launch_s = LAUNCH_S,
                      .math_s = instructions * clocks_per_instruction / target->clock_hz,
                      .memory_s = tw_problem_bytes(p) / bytes_per_s };
}
