/* The host's time for one warm tw_run, with the launch set aside: a GPU's launch is replaced by nothing, and
 * on the CPU the kernel is given four elements. Usage: call_cost [cpu|cuda]. Exits 1 if it misses the goal.
 */
#include <stdio.h>
#include <stdlib.h>

#include "api/backends.h"
#include "backends/cuda/driver.h"
#include "base/clock.h"

enum { ROUNDS = 101, CALLS_PER_ROUND = 2000, GOAL_NS = 1000 };

static unsigned launch_nothing(const struct CUlaunchConfig_st *config, struct CUfunc_st *function,
                               void **parameters, void **extra) {
    return 0;
}

static int ascending(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static tw_status make_matrix(tw_device *device, int64_t rows, int64_t columns, tw_tensor *matrix) {
    static const char zeros[1 << 16];
    *matrix = tw_matrix(NULL, device->id.kind == TW_CPU ? TW_F32 : TW_F16, rows, columns);
    matrix->device = device->id;
    const size_t bytes = (size_t)(rows * columns * tw_type_size(matrix->type));
    TW_TRY(device->alloc(device, bytes, &matrix->data));
    return device->copy(device, matrix->data, zeros, bytes, NULL);
}

static tw_status time_calls(tw_program *layer, const tw_tensor *x, const tw_tensor *y, double *median_ns) {
    double rounds[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        const double start = tw_now_s();
        for (int call = 0; call < CALLS_PER_ROUND; call++)
            TW_TRY(tw_run(layer, x, 1, y, 1, NULL));
        rounds[round] = 1e9 * (tw_now_s() - start) / CALLS_PER_ROUND;
    }
    qsort(rounds, ROUNDS, sizeof *rounds, ascending);
    *median_ns = rounds[ROUNDS / 2];
    return TW_OK;
}

static tw_status measure(const char *device_name, double *median_ns) {
    tw_device_id id;
    tw_device *device;
    TW_TRY(tw_parse_device(device_name, &id));
    TW_TRY(tw_open_device(id, &device));
    TW_TRY(device->enter(device, &(bool){ false }));
    const int64_t width = id.kind == TW_CPU ? 4 : 128;
    tw_constant constants[] = { { "w" }, { "b" } };
    tw_tensor x, y;
    TW_TRY(make_matrix(device, width, width, &constants[0].tensor));
    TW_TRY(make_matrix(device, 1, width, &constants[1].tensor));
    TW_TRY(make_matrix(device, 1, width, &x));
    TW_TRY(make_matrix(device, 1, width, &y));
    tw_program *layer;
    TW_TRY(tw_compile("gelu(x @ w.T + b)", constants, 2, NULL, &layer));
    TW_TRY(tw_run(layer, &x, 1, &y, 1, NULL));
    TW_TRY(device->finish(device, NULL));
    tw_cuda.cuLaunchKernelEx = launch_nothing;
    return time_calls(layer, &x, &y, median_ns);
}

int main(int count, char **arguments) {
    double median_ns;
    if (measure(count > 1 ? arguments[1] : "cpu", &median_ns) != TW_OK) {
        fprintf(stderr, "%s\n", tw_last_error());
        return 2;
    }
    printf("a warm tw_run, the launch aside: %.2f us (goal %d)\n", median_ns / 1000, GOAL_NS / 1000);
    return median_ns > GOAL_NS;
}
