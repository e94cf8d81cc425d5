/* Devices and targets by name. */
#pragma once
#include "solver/solver.h"

typedef struct {
    char text[32];
} tw_device_name;

/* "cpu", "cuda" or "cuda:1". */
tw_status tw_parse_device(const char *name, tw_device_id *id);
tw_device_name tw_name_device(tw_device_id id);
bool tw_is_device(tw_device_id id);
tw_status tw_open_device(tw_device_id id, tw_device **device);
tw_status tw_describe_target(const char *name, tw_target *target);

static inline bool tw_same_device(tw_device_id a, tw_device_id b) {
    return a.kind == b.kind && a.index == b.index;
}
