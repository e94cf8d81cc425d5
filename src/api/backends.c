/* Devices and targets by name, and `doctor`. */
#include "api/backends.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "api/registry.h"
#include "plan/choices.h"

bool tw_is_device(tw_device_id id) {
    return id.kind >= 0 && (int)id.kind < tw_backend_count() && id.index >= 0 &&
           (id.kind != TW_CPU || id.index == 0);
}

tw_status tw_parse_device(const char *name, tw_device_id *id) {
    TW_TRY(tw_start_registry());
    const size_t length = strcspn(name, ":");
    const char *digits = name + length + (name[length] == ':');
    const bool has_index = *digits && strlen(digits) < 4 && digits[strspn(digits, "0123456789")] == '\0';
    for (int kind = 0; kind < tw_backend_count() && (has_index || !name[length]); kind++) {
        const char *known = tw_backend_of(kind)->name;
        *id = (tw_device_id){ (tw_device_kind)kind, (int)strtol(digits, NULL, 10) };
        if (strlen(known) == length && strncmp(name, known, length) == 0 && tw_is_device(*id))
            return TW_OK;
    }
    tw_set_error("unknown device '%s': the devices are cpu, cuda, cuda:N, opencl and opencl:N", name);
    for (int kind = TW_OPENCL + 1; kind < tw_backend_count(); kind++)
        tw_set_error("%s, and %s", tw_last_error(), tw_backend_of(kind)->name);
    return TW_BAD_VALUE;
}

tw_device_name tw_name_device(tw_device_id id) {
    tw_device_name name = { "cpu" };
    if (id.kind != TW_CPU)
        snprintf(name.text, sizeof name.text, "%s:%d", tw_backend_of(id.kind)->name, id.index);
    return name;
}

tw_status tw_open_device(tw_device_id id, tw_device **device) {
    TW_TRY(tw_start_registry());
    return tw_backend_of(id.kind)->open(id.index, device);
}

tw_status tw_describe_target(const char *name, tw_target *target) {
    TW_TRY(tw_start_registry());
    for (int kind = 0; kind < tw_backend_count(); kind++)
        if (tw_backend_of(kind)->describe(name, target))
            return TW_OK;
    tw_set_error("unknown target '%s': the targets are", name);
    for (int kind = 0; kind < tw_backend_count(); kind++)
        tw_set_error("%s%s %s", tw_last_error(), kind ? ";" : "", tw_backend_of(kind)->target_names);
    return TW_BAD_VALUE;
}

const char *tw_version(void) { return TW_VERSION; }

tw_status tw_doctor(char **text) {
    if (!text)
        return TW_FAIL(TW_BAD_VALUE, "text is NULL");
    tw_text report = { 0 };
    tw_text_printf(&report, "tilewright %s\n", TW_VERSION);
    if (tw_start_registry() != TW_OK)
        tw_text_printf(&report, "  %s\n", tw_last_error());
    for (int kind = 0; kind < tw_backend_count(); kind++) {
        tw_text_printf(&report, "%s\n", tw_backend_of(kind)->name);
        tw_backend_of(kind)->diagnose(&report);
        for (int i = 0, listed = 0; i < tw_solver_count(); i++)
            if ((int)tw_solvers()[i].device == kind)
                tw_text_printf(&report, "%s%s", listed++ ? ", " : "  solvers: ", tw_solvers()[i].name);
        tw_text_put(&report, "\n");
    }
    tw_text_put(&report, "saved choices: ");
    const size_t before = report.length;
    tw_print_choices_path(NULL, &report);
    tw_text_put(&report, report.length > before ? "\n" : "none; set TILEWRIGHT_CHOICES\n");
    return tw_text_release(&report, TW_OK, text);
}
