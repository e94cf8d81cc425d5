#include "plan/recording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static tw_status find_kernel(tw_recording *r, const tw_label *label, const char *device, int *kernel) {
    tw_digest identity = { 0 };
    tw_digest_add_string(&identity, label->name);
    tw_digest_add_string(&identity, label->sizes);
    tw_digest_add(&identity, &label->bytes, sizeof label->bytes);
    tw_digest_add(&identity, (const void *)&device, sizeof device);
    *kernel = tw_index_find(&r->kernel_index, identity);
    if (*kernel != TW_NONE)
        return TW_OK;
    tw_kernel_record record = { *label, device };
    record.label.name = tw_arena_copy(&r->arena, label->name, strlen(label->name) + 1);
    record.label.sizes = tw_arena_copy(&r->arena, label->sizes, strlen(label->sizes) + 1);
    if (!record.label.name || !record.label.sizes)
        return TW_OUT_OF_MEMORY();
    TW_TRY(TW_GROW(&r->arena, r->kernels, r->kernel_count));
    TW_TRY(tw_index_set(&r->kernel_index, &r->arena, identity, r->kernel_count));
    *kernel = r->kernel_count++;
    r->kernels[*kernel] = record;
    return TW_OK;
}

tw_status tw_record_names(tw_recording *r, const tw_label *label, const char *device,
                          const void *lane_identity, int *kernel, int *lane) {
    TW_TRY(find_kernel(r, label, device, kernel));
    for (*lane = 0; *lane < r->lane_count; ++*lane)
        if (r->lanes[*lane].device == device && r->lanes[*lane].identity == lane_identity)
            return TW_OK;
    TW_TRY(TW_GROW(&r->arena, r->lanes, r->lane_count));
    r->lanes[r->lane_count++] = (tw_lane_record){ device, lane_identity };
    return TW_OK;
}

tw_status tw_record_launch(tw_recording *r, tw_launch_record launch) {
    r->kernels[launch.kernel].calls++;
    r->kernels[launch.kernel].seconds += launch.seconds;
    if (r->launch_count == TW_MAX_TRACED_LAUNCHES)
        return TW_OK;
    TW_TRY(TW_GROW(&r->arena, r->launches, r->launch_count));
    r->launches[r->launch_count++] = launch;
    return TW_OK;
}

static double rate_of(const tw_kernel_record *kernel, double amount) {
    return kernel->seconds > 0 ? amount * (double)kernel->calls / kernel->seconds : 0;
}

static double share_of_peak(const tw_kernel_record *kernel) {
    return kernel->label.peak_flops > 0 ? rate_of(kernel, kernel->label.flops) / kernel->label.peak_flops : 0;
}

static int by_time_spent(const void *a, const void *b) {
    const double first = ((const tw_kernel_record *)a)->seconds,
                 second = ((const tw_kernel_record *)b)->seconds;
    return (first < second) - (first > second);
}

/* Calls `print` for each kernel, the costliest first. */
static void print_kernels(tw_text *text, const tw_recording *r,
                          void (*print)(tw_text *, const tw_kernel_record *, int place)) {
    const size_t bytes = (size_t)r->kernel_count * sizeof *r->kernels;
    tw_kernel_record *sorted = bytes ? malloc(bytes) : NULL;
    text->failed |= bytes && !sorted;
    if (!sorted)
        return;
    qsort(memcpy(sorted, r->kernels, bytes), (size_t)r->kernel_count, sizeof *sorted, by_time_spent);
    for (int i = 0; i < r->kernel_count; i++)
        print(text, &sorted[i], i);
    free(sorted);
}

static void print_row(tw_text *text, const tw_kernel_record *k, int place) {
    tw_text_printf(text, "%8" PRId64 " %11.1f %10.1f %10.1f %8.1f ", k->calls, 1e6 * k->seconds,
                   1e6 * k->seconds / (double)tw_max(k->calls, 1), 1e-9 * rate_of(k, k->label.flops),
                   1e-9 * rate_of(k, k->label.bytes));
    if (share_of_peak(k) > 0)
        tw_text_printf(text, "%6.1f%%", 100 * share_of_peak(k));
    else
        tw_text_printf(text, "%7s", "-");
    tw_text_printf(text, "  %-28s %s\n", k->label.sizes, k->label.name);
}

void tw_print_table(tw_text *text, const tw_recording *r) {
    tw_text_printf(text, "%8s %11s %10s %10s %8s %7s  %-28s %s\n", "calls", "total us", "mean us", "GFLOP/s",
                   "GB/s", "of peak", "shape", "kernel");
    print_kernels(text, r, print_row);
}

static void print_object(tw_text *text, const tw_kernel_record *k, int place) {
    tw_text_printf(text, "%s\n  {\"kernel\": \"%s\", \"shape\": \"%s\", \"device\": ", place ? "," : "",
                   k->label.name, k->label.sizes);
    tw_text_json_string(text, k->device);
    tw_text_printf(text,
                   ", \"calls\": %" PRId64
                   ", \"seconds\": %.6g, \"flops\": %.17g, \"bytes\": %.17g, \"share_of_peak\": %.4g}",
                   k->calls, k->seconds, k->label.flops, k->label.bytes, share_of_peak(k));
}

void tw_print_kernels_json(tw_text *text, const tw_recording *r) {
    tw_text_put(text, "[");
    print_kernels(text, r, print_object);
    tw_text_put(text, "]\n");
}

void tw_print_trace(tw_text *text, const tw_recording *r) {
    tw_text_put(text, "{\"traceEvents\": [\n  {\"ph\": \"M\", \"pid\": 1, \"name\": \"process_name\", "
                      "\"args\": {\"name\": \"tilewright\"}}");
    for (int lane = 0; lane < r->lane_count; lane++) {
        tw_text_printf(
            text,
            ",\n  {\"ph\": \"M\", \"pid\": 1, \"tid\": %d, \"name\": \"thread_name\", \"args\": {\"name\": ",
            lane + 1);
        tw_text_json_string(text, r->lanes[lane].device);
        tw_text_put(text, "}}");
    }
    for (int i = 0; i < r->launch_count; i++) {
        const tw_launch_record *launch = &r->launches[i];
        const tw_label *label = &r->kernels[launch->kernel].label;
        tw_text_printf(text,
                       ",\n  {\"ph\": \"X\", \"pid\": 1, \"tid\": %d, \"ts\": %.3f, \"dur\": %.3f, \"name\": "
                       "\"%.*s %s\", \"args\": {\"kernel\": \"%s\", \"flops\": %.17g}}",
                       launch->lane + 1, 1e6 * launch->start_s, 1e6 * launch->seconds,
                       (int)strcspn(label->name, ":"), label->name, label->sizes, label->name, label->flops);
    }
    tw_text_put(text, "]}\n");
}
