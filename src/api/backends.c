#include "api/backends.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "backends/cpu/backend.h"
#include "backends/cuda/backend.h"

/* In the order of tw_device_kind. */
const tw_backend *const tw_backends[] = { &tw_cpu_backend, &tw_cuda_backend, NULL };

bool tw_is_device(tw_device_id id) {
    return id.kind >= 0 && id.kind < TW_COUNT(tw_backends) - 1 && id.index >= 0 &&
           (id.kind != TW_CPU || id.index == 0);
}

tw_status tw_parse_device(const char *name, tw_device_id *id) {
    const size_t length = strcspn(name, ":");
    const char *digits = name + length + (name[length] == ':');
    const bool has_index = *digits && strlen(digits) < 4 && digits[strspn(digits, "0123456789")] == '\0';
    for (const tw_backend *const *backend = tw_backends; *backend && (has_index || !name[length]);
         backend++) {
        *id = (tw_device_id){ (*backend)->kind, (int)strtol(digits, NULL, 10) };
        if (strlen((*backend)->name) == length && strncmp(name, (*backend)->name, length) == 0 &&
            tw_is_device(*id))
            return TW_OK;
    }
    return TW_FAIL(TW_BAD_VALUE, "unknown device '%s': the devices are cpu, cuda and cuda:N", name);
}

tw_device_name tw_name_device(tw_device_id id) {
    tw_device_name name = { "cpu" };
    if (id.kind != TW_CPU)
        snprintf(name.text, sizeof name.text, "%s:%d", tw_backends[id.kind]->name, id.index);
    return name;
}

tw_status tw_open_device(tw_device_id id, tw_device **device) {
    return tw_backends[id.kind]->open(id.index, device);
}

tw_status tw_describe_target(const char *name, tw_target *target) {
    for (const tw_backend *const *backend = tw_backends; *backend; backend++)
        if ((*backend)->describe(name, target))
            return TW_OK;
    tw_set_error("unknown target '%s': the targets are", name);
    for (const tw_backend *const *backend = tw_backends; *backend; backend++)
        tw_set_error("%s%s %s", tw_last_error(), backend == tw_backends ? "" : ";", (*backend)->target_names);
    return TW_BAD_VALUE;
}

const char *tw_version(void) { return TW_VERSION; }

tw_status tw_doctor(char **text) {
    if (!text)
        return TW_FAIL(TW_BAD_VALUE, "text is NULL");
    tw_text report = { 0 };
    tw_text_printf(&report, "tilewright %s\n", TW_VERSION);
    for (const tw_backend *const *backend = tw_backends; *backend; backend++) {
        tw_text_printf(&report, "%s\n", (*backend)->name);
        (*backend)->diagnose(&report);
        for (const tw_solver *const *solver = (*backend)->solvers; *solver; solver++)
            tw_text_printf(&report, "%s%s", solver == (*backend)->solvers ? "  solvers: " : ", ",
                           (*solver)->name);
        tw_text_put(&report, "\n");
    }
    return tw_text_release(&report, TW_OK, text);
}
