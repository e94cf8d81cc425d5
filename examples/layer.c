/* A fused linear layer from C: compile it once, and run it on any number of rows. */
#include <stdio.h>

#include <tilewright.h>

enum { ROWS = 2, FEATURES = 4, UNITS = 3 };

static const float w[UNITS][FEATURES] = { { 1, 0, 0, 1 }, { 0, 2, -1, 0 }, { -1, -1, 1, 0 } };
static const float b[UNITS] = { 0.5F, 0, 1 };
static const float x[ROWS][FEATURES] = { { 1, 2, 3, 4 }, { 5, 6, 7, 8 } };

static int fail(void) {
    fprintf(stderr, "layer: %s\n", tw_last_error());
    return 1;
}

int main(void) {
    const tw_constant constants[] = { { "w", tw_matrix(w, TW_F32, UNITS, FEATURES) },
                                      { "b", tw_vector(b, TW_F32, UNITS) } };
    tw_program *layer;
    if (tw_compile("relu(x @ w.T + b)", constants, 2, NULL, &layer) != TW_OK)
        return fail();

    float y[ROWS][UNITS];
    const tw_tensor in = tw_matrix(x, TW_F32, ROWS, FEATURES), out = tw_matrix(y, TW_F32, ROWS, UNITS);
    const tw_status status = tw_run(layer, &in, 1, &out, 1, NULL);
    tw_program_free(layer);
    if (status != TW_OK)
        return fail();

    for (int row = 0; row < ROWS; row++)
        printf("%g %g %g\n", y[row][0], y[row][1], y[row][2]);
    return 0;
}
