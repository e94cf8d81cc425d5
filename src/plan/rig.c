#include "plan/rig.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "ir/positions.h"

/* Data repeats with a prime period, so that no row or tile repeats another. */
enum { PERIOD = 16381, STRETCHES = 256, STRETCH_ELEMENTS = 128, MISALIGNMENT = 16 };

static const tw_tensor *tensor_at(const tw_job *job, int buffer) {
    const int inputs = job->bound->graph->input_count;
    return buffer < inputs ? &job->bound->inputs[buffer] : &job->outputs[buffer - inputs];
}

static char *first_byte(const tw_rig *rig, int buffer) {
    return (char *)rig->buffers[buffer].address + tw_tensor_span(tensor_at(rig->job, buffer)).low;
}

/* Fills a tensor's whole span from `pattern`, doubling on the device. */
static tw_status spread(tw_rig *rig, int buffer, const void *pattern, int64_t pattern_bytes) {
    const tw_span span = tw_tensor_span(tensor_at(rig->job, buffer));
    const int64_t bytes = span.high - span.low;
    char *first = first_byte(rig, buffer);
    int64_t filled = tw_min(bytes, pattern_bytes);
    TW_TRY(rig->device->copy(rig->device, first, pattern, (size_t)filled, rig->context.stream));
    for (; filled < bytes; filled *= 2)
        TW_TRY(rig->device->copy(rig->device, first + filled, first, (size_t)tw_min(filled, bytes - filled),
                                 rig->context.stream));
    return rig->device->finish(rig->device, rig->context.stream);
}

static bool is_unpacked(const tw_graph *graph, int input) {
    for (int id = 0; id < graph->expr_count; id++) {
        const tw_expr *expr = graph->exprs[id];
        if (!tw_is_unpack(expr->kind))
            continue;
        while (expr->arg_count > 0)
            expr = expr->args[0];
        if (expr->kind == TW_EXPR_INPUT && expr->input == input)
            return true;
    }
    return false;
}

/* Matrices are scaled so that a product of two is near 1, where activations tell values apart. Integers are
 * small, unless they are positions or each of their nibbles counts. */
static tw_status randomise(tw_rig *rig, int buffer, char *pattern) {
    const tw_tensor *tensor = tensor_at(rig->job, buffer);
    const int size = tw_type_size(tensor->type);
    const double scale = tensor->rank < 2 ? 1 : 1.7 * pow((double)tensor->sizes[tensor->rank - 1], -0.25);
    const bool is_packed = !tw_is_float(tensor->type) && is_unpacked(&rig->program.graph, buffer);
    const tw_positions positions = tw_positions_in(rig->job->bound, buffer);
    tw_digest random = { .low = (uint64_t)buffer };
    for (int i = 0; i < PERIOD; i++) {
        tw_digest_add_integer(&random, i);
        const double uniform = (double)(random.low >> 11) * 0x1p-52 - 1;
        const double small = tw_is_float(tensor->type) ? scale * uniform : trunc(4 * uniform);
        const tw_value value = { .real = tw_has_positions(&positions)
                                             ? (double)tw_make_up_position(&positions, i, random.low)
                                             : small };
        tw_store(pattern + (ptrdiff_t)i * size, tensor->type,
                 is_packed ? (tw_value){ .integer = (int64_t)random.low }
                           : tw_cast(value, TW_F64, tensor->type));
    }
    return spread(rig, buffer, pattern, (int64_t)PERIOD * size);
}

static tw_status add_tensor(tw_rig *rig, int buffer, char *pattern) {
    const tw_tensor *tensor = tensor_at(rig->job, buffer);
    const tw_span span = tw_tensor_span(tensor);
    if (tensor->device.kind == TW_NUMBER)
        rig->buffers[buffer].integer = tensor->number.integer;
    if (span.high == 0)
        return TW_OK;
    TW_TRY(
        rig->device->alloc(rig->device, (size_t)(span.high - span.low) + MISALIGNMENT, &rig->memory[buffer]));
    const uintptr_t misalignment = ((uintptr_t)tensor->data + (uintptr_t)span.low) % MISALIGNMENT;
    rig->buffers[buffer].address = (char *)rig->memory[buffer] + misalignment - span.low;
    return buffer < rig->program.graph.input_count ? randomise(rig, buffer, pattern) : TW_OK;
}

tw_status tw_open_rig(tw_rig *rig, const tw_program *program, const tw_job *job, tw_device *device,
                      void *stream) {
    *rig = (tw_rig){ .job = job, .device = device, .context = { sizeof(tw_context), stream } };
    rig->program.graph = program->graph;
    rig->program.filter = program->filter;
    rig->program.threads = program->threads;
    rig->program.strict = program->strict;
    char *pattern;
    TW_TRY(TW_NEW(job->bound->arena, pattern, PERIOD * sizeof(double)));
    for (int buffer = 0; buffer < program->graph.input_count + program->graph.result_count; buffer++)
        TW_TRY(add_tensor(rig, buffer, pattern));
    return TW_OK;
}

void tw_close_rig(tw_rig *rig) {
    rig->device->finish(rig->device, rig->context.stream);
    tw_free_shared(&rig->program);
    for (int i = 0; i < TW_COUNT(rig->memory); i++)
        if (rig->memory[i])
            rig->device->free(rig->device, rig->memory[i]);
    if (rig->context.workspace)
        rig->device->free(rig->device, rig->context.workspace);
}

/* Its own, because what a device lends it keeps afterwards. */
static tw_status reserve_workspace(tw_rig *rig, size_t bytes) {
    tw_context *context = &rig->context;
    if (bytes <= context->workspace_bytes)
        return TW_OK;
    void *larger;
    TW_TRY(rig->device->finish(rig->device, context->stream));
    TW_TRY(rig->device->alloc(rig->device, bytes, &larger));
    if (context->workspace)
        rig->device->free(rig->device, context->workspace);
    context->workspace = larger;
    context->workspace_bytes = bytes;
    return TW_OK;
}

tw_status tw_rig_plan(tw_rig *rig, const char *cuts, const char *kernels, tw_plan **plan) {
    TW_TRY(tw_new_plan(&rig->program, plan));
    (*plan)->device = rig->device;
    TW_TRY(tw_plan_build_from(*plan, rig->job, cuts, kernels));
    return reserve_workspace(rig, (*plan)->workspace_bytes);
}

/* The elements in each stretch, and how many the whole span has. */
static int64_t stretch_of(const tw_tensor *output, int64_t *elements) {
    const tw_span span = tw_tensor_span(output);
    *elements = (span.high - span.low) / tw_type_size(output->type);
    return tw_min(tw_ceil_div(*elements, STRETCHES), STRETCH_ELEMENTS);
}

static tw_status sample_output(tw_rig *rig, int output, char **bytes) {
    const tw_tensor *tensor = &rig->job->outputs[output];
    const int64_t size = tw_type_size(tensor->type);
    int64_t elements;
    const int64_t stretch = stretch_of(tensor, &elements);
    if (!*bytes)
        TW_TRY(TW_NEW(rig->job->bound->arena, *bytes, STRETCHES * stretch * size));
    for (int i = 0; i < STRETCHES && stretch; i++) {
        const char *from = first_byte(rig, rig->program.graph.input_count + output) +
                           (elements - stretch) * i / (STRETCHES - 1) * size;
        TW_TRY(rig->device->copy(rig->device, *bytes + i * stretch * size, from, (size_t)(stretch * size),
                                 rig->context.stream));
    }
    return rig->device->finish(rig->device, rig->context.stream);
}

tw_status tw_rig_sample(tw_rig *rig, tw_plan *plan, tw_sample *sample) {
    const tw_graph *graph = &rig->program.graph;
    char not_numbers[4096];
    memset(not_numbers, 0xFF, sizeof not_numbers);
    for (int i = 0; i < graph->result_count; i++)
        if (rig->memory[graph->input_count + i])
            TW_TRY(spread(rig, graph->input_count + i, not_numbers, sizeof not_numbers));
    TW_TRY(tw_plan_launch(plan, rig->buffers, &rig->context));
    for (int i = 0; i < graph->result_count; i++)
        TW_TRY(sample_output(rig, i, &sample->bytes[i]));
    return TW_OK;
}

/* On the whole error, against the whole result. The coarsest float anywhere in the program decides. */
static double tolerance_of(const tw_job *job, tw_type output) {
    static const double by_type[TW_TYPE_COUNT] = { [TW_F64] = 1e-11, [TW_F32] = 1e-4,    [TW_F16] = 1.5e-3,
                                                   [TW_BF16] = 8e-3, [TW_F8E4M3] = 0.06, [TW_F8E5M2] = 0.12 };
    double tolerance = by_type[output];
    for (int i = 0; i < job->bound->term_count; i++) {
        const tw_term *term = job->bound->terms[i];
        if (term->op != TW_OP_LOAD && term->op != TW_OP_VIEW && !term->is_number)
            tolerance = fmax(tolerance, by_type[term->type]);
        if (tw_is_product_of_fp8(term)) /* its runs may be summed in 14 bits */
            tolerance = fmax(tolerance, by_type[TW_F16]);
    }
    if (tolerance > 0 && job->math != TW_MATH_EXACT)
        tolerance = fmax(tolerance, by_type[TW_BF16]);
    return tolerance > 0 && !tw_is_float(output) ? sqrt(tolerance) : tolerance; /* a few elements may flip */
}

static double real_at(const char *bytes, tw_type type, int64_t i) {
    return tw_cast(tw_load(bytes + i * tw_type_size(type), type), type, TW_F64).real;
}

/* Far above the geometric mean, a value may be at a pole, as of 1 / x, where any rounding is magnified. */
static double pole_of(const char *bytes, tw_type type, int64_t count) {
    double logarithms = 0, counted = 0;
    for (int64_t i = 0; i < count; i++) {
        const double magnitude = fabs(real_at(bytes, type, i));
        if (isnormal(magnitude)) {
            logarithms += log(fmax(magnitude, 1e-2));
            counted++;
        }
    }
    return counted ? 32 * exp(logarithms / counted) : INFINITY;
}

tw_status tw_compare_samples(const tw_job *job, const tw_sample *got, const tw_sample *want) {
    for (int output = 0; output < job->bound->graph->result_count; output++) {
        const tw_type type = job->outputs[output].type;
        const int64_t count = STRETCHES * stretch_of(&job->outputs[output], &(int64_t){ 0 });
        const double pole = pole_of(want->bytes[output], type, count);
        double error = 0, size = 0;
        for (int64_t i = 0; i < count; i++) {
            const double a = real_at(got->bytes[output], type, i), b = real_at(want->bytes[output], type, i);
            if (!(fabs(a) < pole) && !(fabs(b) < pole))
                continue;
            error += (a - b) * (a - b);
            size += b * b;
        }
        const double tolerance = tolerance_of(job, type);
        if (!isfinite(error) || sqrt(error) > tolerance * sqrt(size))
            return TW_FAIL(TW_UNSUPPORTED, "wrong answer: its relative error is %.1e, and the limit is %.1e",
                           sqrt(error / size), tolerance);
    }
    return TW_OK;
}

tw_status tw_rig_time(tw_rig *rig, tw_plan *plan, int calls, double *seconds) {
    tw_device *device = rig->device;
    void *start, *end = NULL;
    TW_TRY(device->mark(device, rig->context.stream, &start));
    tw_status status = TW_OK;
    for (int call = 0; call < calls && status == TW_OK; call++)
        status = tw_plan_launch(plan, rig->buffers, &rig->context);
    if (status == TW_OK)
        status = device->mark(device, rig->context.stream, &end);
    if (status == TW_OK)
        status = device->elapsed(device, start, end, seconds);
    if (status == TW_OK)
        *seconds /= calls;
    device->forget(device, start);
    if (end)
        device->forget(device, end);
    return status;
}
