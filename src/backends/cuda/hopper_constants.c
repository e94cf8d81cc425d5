#include "backends/cuda/hopper_constants.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "base/settings.h"

#define VALUE(name, value) value,
static tw_hopper_constants constants = { TW_HOPPER_CONSTANTS(VALUE) };

static void override(const char *given, const char *name, double *constant) {
    const char *at = strstr(given, name);
    const double value = at ? strtod(at + strlen(name), NULL) : 0;
    if (value > 0)
        *constant = value;
}

static void read_overrides(void) {
    const char *given = tw_setting("TILEWRIGHT_HOPPER_CONSTANTS");
#define OVERRIDE(name, value) override(given, #name "=", &constants.name);
    if (given) {
        TW_HOPPER_CONSTANTS(OVERRIDE)
    }
}

const tw_hopper_constants *tw_hopper(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, read_overrides);
    return &constants;
}
