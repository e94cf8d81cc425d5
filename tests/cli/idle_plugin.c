/* A plug-in whose CPU solver writes nothing, or with fails=1 reports a failure. */
#include <tilewright/plugin.h>

static const tw_host *host;

static void propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                    tw_offers *offers) {
    for (int fails = 0; fails <= 1; fails++)
        host->offer(offers, &(tw_candidate){ .problem = p, .knobs = { fails }, .cost.math_s = 1 + fails });
}

static tw_status idle(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    return TW_OK;
}

static void keep(tw_kernel *kernel) {}

static tw_status bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                      tw_device *device, tw_kernel **kernel) {
    static tw_kernel only = { .run = idle, .free = keep };
    *kernel = &only;
    host->set_error("it is out of order");
    return candidate->knobs[0] ? TW_FAILED : TW_OK;
}

static tw_status start(const tw_host *given) {
    static const tw_solver solver = { .name = "cpu.idle",
                                      .file = "idle_plugin.c",
                                      .device = TW_CPU,
                                      .kind = TW_ON_REQUEST,
                                      .knob_names = { "fails" },
                                      .propose = propose,
                                      .bind = bind };
    host = given;
    return host->add_solver(&solver);
}

TW_PLUGIN(start);
