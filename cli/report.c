#include "report.h"

#include <inttypes.h>

#include "api/backends.h"
#include "kernels.h"
#include "show.h"

static bool has_passed(const outcome *o) { return !o->verdict || o->verdict->passed; }

static const char *file_of(const outcome *o, int result) {
    return o->outputs && has_passed(o) ? path_of_result(o->outputs, result) : NULL;
}

static double flops_per_s(const timing *t, const kernels *k) {
    return t->median_s > 0 ? k->flops / t->median_s : 0;
}

static void print_timing(tw_text *out, const timing *t, const kernels *k) {
    tw_text_printf(out, "time: %s median, %s to %s in %d batches of %d; the first call took %s\n",
                   show_seconds(t->median_s).text, show_seconds(t->fastest_s).text,
                   show_seconds(t->slowest_s).text, t->batches, t->calls_per_batch,
                   show_seconds(t->first_s).text);
    const double rate = flops_per_s(t, k);
    if (rate > 0)
        tw_text_printf(out, "speed: %s\n", show_speed(rate).text);
}

static void print_comparison(tw_text *out, const outcome *o, int result) {
    const comparison *found = &o->verdict->comparisons[result];
    tw_text_printf(out, "check: %s ", name_of_result(o->call, result));
    if (!o->verdict->agrees[result])
        tw_text_put(out, "FAILED\n");
    else if (found->difference == 0)
        tw_text_put(out, "passed: it equals the reference\n");
    else if (found->outside == 0)
        tw_text_printf(out, "passed: within %.2g of the reference\n", found->difference);
    else
        tw_text_printf(out,
                       "passed: within %.2g of the reference; the program magnifies rounding in %" PRId64
                       " elements\n",
                       found->difference, found->outside);
}

static void print_text(tw_text *out, const outcome *o, const kernels *k) {
    const call *c = o->call;
    for (int i = 0; i < c->graph.result_count; i++) {
        const tw_shape shape = tw_shape_of(&c->results[i]);
        const char *file = file_of(o, i);
        tw_text_printf(out, "%s: %s %s%s%s\n", name_of_result(c, i), tw_type_name(c->results[i].type),
                       tw_name_shape(&shape).text, file ? " -> " : "", file ? file : "");
        if (o->outputs && o->outputs->count == 0)
            print_preview(out, &c->results[i]);
    }
    tw_text_printf(out, "solver: %s on %s\n", k->count ? tw_text_string(&k->solvers) : "none needed",
                   tw_name_device(c->request->device).text);
    if (k->has_fallback)
        tw_text_put(
            out, "note: the plain, slow reference solver ran; 'tilewright explain' and 'doctor' say why\n");
    if (o->timing)
        print_timing(out, o->timing, k);
    for (int i = 0; o->verdict && i < c->graph.result_count; i++)
        print_comparison(out, o, i);
}

static void json_result(tw_text *out, const outcome *o, int result) {
    const tw_tensor *tensor = &o->call->results[result];
    tw_text_printf(out, "{\"name\": \"%s\", \"type\": \"%s\", \"shape\": [", name_of_result(o->call, result),
                   tw_type_name(tensor->type));
    for (int axis = 0; axis < tensor->rank; axis++)
        tw_text_printf(out, "%s%" PRId64, axis ? ", " : "", tensor->sizes[axis]);
    tw_text_put(out, "]");
    if (file_of(o, result)) {
        tw_text_put(out, ", \"file\": ");
        tw_text_json_string(out, file_of(o, result));
    }
    if (o->verdict) {
        const comparison *found = &o->verdict->comparisons[result];
        tw_text_printf(out, ", \"check\": {\"passed\": %s, \"outside\": %" PRId64 ", \"difference\": %.4g}",
                       o->verdict->agrees[result] ? "true" : "false", found->outside, found->difference);
    }
    tw_text_put(out, "}");
}

static void json_timing(tw_text *out, const timing *t, const kernels *k) {
    tw_text_printf(out,
                   ",\n \"median_s\": %.6g, \"fastest_s\": %.6g, \"slowest_s\": %.6g, \"first_s\": %.6g, "
                   "\"batches\": %d, \"calls_per_batch\": %d, \"flops\": %.17g, \"flops_per_s\": %.6g",
                   t->median_s, t->fastest_s, t->slowest_s, t->first_s, t->batches, t->calls_per_batch,
                   k->flops, flops_per_s(t, k));
}

static void print_json(tw_text *out, const outcome *o, const kernels *k) {
    const call *c = o->call;
    tw_text_put(out, "{\"program\": ");
    tw_text_json_string(out, c->request->program);
    tw_text_printf(out, ", \"device\": \"%s\", \"solver\": \"%s\", \"fallback\": %s",
                   tw_name_device(c->request->device).text, tw_text_string(&k->solvers),
                   k->has_fallback ? "true" : "false");
    if (o->verdict)
        tw_text_printf(out, ", \"passed\": %s", has_passed(o) ? "true" : "false");
    if (o->timing)
        json_timing(out, o->timing, k);
    tw_text_put(out, ",\n \"results\": [");
    for (int i = 0; i < c->graph.result_count; i++) {
        tw_text_put(out, i ? ",\n  " : "");
        json_result(out, o, i);
    }
    tw_text_printf(out, "],\n \"plan\": %s}\n", k->json);
}

tw_status print_report(tw_text *out, const outcome *o) {
    kernels k = { 0 };
    const tw_status status = find_kernels(&o->call->on_device, &k);
    if (status == TW_OK)
        (o->call->request->given & OPTION(JSON) ? print_json : print_text)(out, o, &k);
    free_kernels(&k);
    return status;
}
