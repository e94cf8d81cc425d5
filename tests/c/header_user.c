/* The public header's own example, built as strict C99 and as C++ against the shared library. */
#include <tilewright.h>

int main(void) {
    const float x[] = { 1, 2 }, w[] = { 3, 4, -5, -6 }, b[] = { 10, 10 };
    float y[] = { -1, -1 };
    const tw_constant constants[] = { { "w", tw_matrix(w, TW_F32, 2, 2) }, { "b", tw_vector(b, TW_F32, 2) } };
    const tw_tensor in = tw_matrix(x, TW_F32, 1, 2), out = tw_matrix(y, TW_F32, 1, 2);
    tw_program *layer;
    if (tw_compile("relu(x @ w.T + b)", constants, 2, NULL, &layer) != TW_OK)
        return 1;
    const tw_status status = tw_run(layer, &in, 1, &out, 1, NULL);
    tw_program_free(layer);
    return status == TW_OK && y[0] == 21 && y[1] == 0 ? 0 : 1;
}
