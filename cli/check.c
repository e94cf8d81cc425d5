/* A tolerance from types alone cannot know how much a program magnifies rounding: a sum may cancel, and a
 * comparison may be a near tie. So elements outside it get a second hearing. The reference runs again, on
 * inputs nudged by about the rounding error. If that moves as many elements as far, no solver is to blame. */
#include "check.h"

#include <float.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "api/backends.h"
#include "ir/type.h"
#include "kernels.h"
#include "random.h"
#include "show.h"
#include "tolerance.h"

/* A nudge is random, and must all but surely outdo honest rounding. */
enum { NUDGE_MARGIN = 4, MOST_NUDGES = 3 };

#define AFFORDABLE_SECONDS 1.0

static tw_status run_oracle(call *c, const char *rival, const tw_tensor *inputs, tw_tensor *results) {
    const tw_device_name device = tw_name_device(c->request->device);
    tw_options options = { sizeof options, "reference", .threads = c->request->options.threads };
    if (rival) {
        options = c->request->options;
        options.solver = rival;
        options.device = device.text;
    }
    invocation v = { 0 };
    for (int i = 0; i < c->graph.result_count; i++) {
        results[i] = c->results[i];
        TW_TRY(allocate_tensor(&results[i], &c->arena));
        v.outputs[i] = results[i];
    }
    tw_status status = compile_for(c, inputs, &options, &v);
    if (status == TW_OK)
        status = invoke(&v);
    tw_program_free(v.program);
    return status;
}

/* The root mean square of the finite elements. */
static double typical_magnitude(const tw_tensor *tensor) {
    const int64_t count = elements_of(tensor);
    double norm = 0;
    for (int64_t i = 0; i < count; i++) {
        const double value = element_at(tensor, i).real;
        norm = isfinite(value) ? hypot(norm, value / sqrt((double)count)) : norm;
    }
    return norm;
}

/* A small element is usually a sum of typical ones, and has their error. Storing may add an ulp. */
static double allowance(double expected, double typical, tolerance t, tw_type type) {
    const double magnitude = fabs(expected);
    const double for_functions = t.has_function ? ulp_at(fmax(magnitude, 1), type) : 0;
    const double relative = t.rounding + t.flips;
    return relative * magnitude + relative * typical + ulp_at(magnitude, type) + for_functions;
}

static void record(comparison *found, int64_t at, double difference, double allowed) {
    if (isfinite(difference))
        found->difference = fmax(found->difference, difference);
    if (difference <= allowed)
        return;
    found->outside++;
    if (difference > found->farthest) {
        found->farthest = difference;
        found->farthest_at = at;
    }
}

static comparison compare_floats(const tw_tensor *result, const tw_tensor *expected, tolerance t) {
    const double typical = typical_magnitude(expected);
    comparison found = { 0 };
    for (int64_t i = 0, count = elements_of(expected); i < count; i++) {
        const double got = element_at(result, i).real, wanted = element_at(expected, i).real;
        if (got == wanted || (isnan(got) && isnan(wanted)))
            continue;
        if (isfinite(got) && isfinite(wanted))
            record(&found, i, fabs(got - wanted),
                   t.rounding > 0 ? allowance(wanted, typical, t, expected->type) : 0);
        else
            record(&found, i, INFINITY, 0);
    }
    return found;
}

static comparison compare_integers(const tw_tensor *result, const tw_tensor *expected) {
    comparison found = { 0 };
    for (int64_t i = 0, count = elements_of(expected); i < count; i++) {
        const int64_t got = element_at(result, i).integer, wanted = element_at(expected, i).integer;
        record(&found, i, (double)((uint64_t)tw_max(got, wanted) - (uint64_t)tw_min(got, wanted)), 0);
    }
    return found;
}

static comparison compare(const tw_tensor *result, const tw_tensor *expected, tolerance t) {
    return tw_is_float(expected->type) ? compare_floats(result, expected, t)
                                       : compare_integers(result, expected);
}

/* Rounds at random, so that a nudge far below a narrow type's ulp still moves its share of elements. */
static double nudge(double value, tw_type type, double relative, generator *g) {
    if (value == 0 || !isfinite(value))
        return value;
    const double shift = value * (random_fraction(g) < 0.5 ? -relative : relative);
    const double dither = (random_fraction(g) - 0.5) * ulp_at(fabs(value), type);
    const double nudged = tw_cast((tw_value){ .real = value + shift + dither }, TW_F64, type).real;
    return isfinite(nudged) ? nudged : value;
}

static tw_status nudge_input(call *c, const input *in, double relative, generator *g, tw_tensor *nudged) {
    const tw_type type = in->tensor.type;
    *nudged = in->tensor;
    if (!tw_is_float(type))
        return TW_OK;
    if (nudged->device.kind == TW_NUMBER) {
        nudged->number.real = nudge(nudged->number.real, type, relative, g);
        return TW_OK;
    }
    TW_TRY(allocate_tensor(nudged, &c->arena));
    for (int64_t i = 0, count = elements_of(nudged); i < count; i++)
        tw_store((char *)nudged->data + i * tw_type_size(type), type,
                 (tw_value){ .real = nudge(element_at(&in->tensor, i).real, type, relative, g) });
    return TW_OK;
}

static tw_status hear_again(call *c, int result, tolerance t, verdict *v) {
    const comparison ours = v->comparisons[result];
    generator g = seed_with(name_of_result(c, result));
    for (int attempt = 0; attempt < MOST_NUDGES && !v->agrees[result]; attempt++) {
        tw_tensor inputs[TW_MAX_INPUTS], results[TW_MAX_OUTPUTS] = { 0 };
        for (int i = 0; i < c->graph.input_count; i++)
            TW_TRY(nudge_input(c, &c->inputs[i], NUDGE_MARGIN * t.rounding, &g, &inputs[i]));
        TW_TRY(run_oracle(c, v->oracle.rival, inputs, results));
        const comparison nudged = compare(&results[result], &v->oracle.expected[result], t);
        v->agrees[result] = ours.outside <= nudged.outside && ours.farthest <= nudged.farthest;
    }
    return TW_OK;
}

static void list_host_inputs(const call *c, tw_tensor *inputs) {
    for (int i = 0; i < c->graph.input_count; i++)
        inputs[i] = c->inputs[i].tensor;
}

tw_status consult_oracle(call *c, oracle *o) {
    tw_tensor inputs[TW_MAX_INPUTS];
    list_host_inputs(c, inputs);
    return run_oracle(c, o->rival, inputs, o->expected);
}

/* Another library may round its product to the output's type before the epilogue, and so may a rival. */
static tw_status choose_tolerances(call *c, const invocation *solved, const oracle *o,
                                   tolerance *tolerances) {
    kernels k = { 0 };
    const tw_status status = find_kernels(solved, &k);
    const bool may_round_early = k.has_other_library || o->rival;
    free_kernels(&k);
    TW_TRY(status);
    TW_TRY(find_tolerances(c, tolerances));
    for (int i = 0; may_round_early && i < c->graph.result_count; i++)
        tolerances[i].flips += ulp_at(1, c->results[i].type);
    return TW_OK;
}

tw_status judge_results(call *c, const invocation *solved, const oracle *o, verdict *v) {
    tolerance tolerances[TW_MAX_OUTPUTS];
    TW_TRY(choose_tolerances(c, solved, o, tolerances));
    v->oracle = *o;
    v->passed = true;
    for (int i = 0; i < c->graph.result_count; i++) {
        v->comparisons[i] = compare(&c->results[i], &v->oracle.expected[i], tolerances[i]);
        v->agrees[i] = v->comparisons[i].outside == 0;
        if (!v->agrees[i] && tolerances[i].rounding > 0 && isfinite(v->comparisons[i].farthest))
            TW_TRY(hear_again(c, i, tolerances[i], v));
        v->passed &= v->agrees[i];
    }
    return TW_OK;
}

tw_status check_results(call *c, verdict *v) {
    oracle reference = { 0 };
    TW_TRY(consult_oracle(c, &reference));
    return judge_results(c, &c->on_device, &reference, v);
}

tw_status is_reference_affordable(const call *c, bool *is_affordable) {
    const tw_options options = { sizeof options, "reference", .threads = c->request->options.threads };
    tw_tensor inputs[TW_MAX_INPUTS];
    invocation v = { 0 };
    kernels k = { 0 };
    list_host_inputs(c, inputs);
    memcpy(v.outputs, c->results, sizeof v.outputs);
    tw_status status = compile_for(c, inputs, &options, &v);
    if (status == TW_OK)
        status = find_kernels(&v, &k);
    *is_affordable = k.estimate_s <= AFFORDABLE_SECONDS;
    free_kernels(&k);
    tw_program_free(v.program);
    return status;
}

tw_status fail_with_mismatch(const call *c, const verdict *v) {
    int i = 0;
    while (v->agrees[i])
        i++;
    const tw_tensor *result = &c->results[i];
    const int64_t at = v->comparisons[i].farthest_at;
    const int digits = result->type == TW_F64 ? DBL_DECIMAL_DIG : FLT_DECIMAL_DIG;
    return TW_FAIL(
        TW_FAILED, "check failed in %" PRId64 " of %" PRId64 " elements: %s%s is %s, but %s gives %s",
        v->comparisons[i].outside, elements_of(result), name_of_result(c, i), show_index(result, at).text,
        show_element(result, at, digits).text, v->oracle.rival ? v->oracle.rival : "the reference",
        show_element(&v->oracle.expected[i], at, digits).text);
}
