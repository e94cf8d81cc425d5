/* What a profile holds, and the forms that it is printed in. */
#pragma once
#include "base/index.h"
#include "plan/profile.h"

/* Past this many launches the totals go on, but the trace ends. */
enum { TW_MAX_TRACED_LAUNCHES = 1 << 18 };

typedef struct {
    tw_label label;
    const char *device;
    int64_t calls;
    double seconds;
} tw_kernel_record;

typedef struct {
    const char *device;
    const void *identity;
} tw_lane_record;

typedef struct {
    int kernel, lane;
    double start_s, seconds;
} tw_launch_record;

typedef struct {
    tw_arena arena;
    int kernel_count, lane_count, launch_count;
    tw_kernel_record *kernels;
    tw_index kernel_index;
    tw_lane_record *lanes;
    tw_launch_record *launches;
} tw_recording;

/* Finds or adds the kernel and the lane. The label is copied; the device's name lasts as the process does. */
tw_status tw_record_names(tw_recording *recording, const tw_label *label, const char *device,
                          const void *lane_identity, int *kernel, int *lane);
tw_status tw_record_launch(tw_recording *recording, tw_launch_record launch);

void tw_print_table(tw_text *text, const tw_recording *recording);
void tw_print_kernels_json(tw_text *text, const tw_recording *recording);
void tw_print_trace(tw_text *text, const tw_recording *recording);
