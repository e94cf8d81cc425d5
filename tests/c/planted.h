/* A solver for tests of tuning. It wraps the reference solver, and each candidate has a planted fault, or a
 * planted delay. It claims to be quick, and takes only products of PLANTED_DEPTH terms. */
#pragma once
#include <stdlib.h>

#include "backends/reference/reference.h"
#include "base/clock.h"
#include "fixtures.h"

enum { PLANTED_DEPTH = 33 };
enum { SKIPS_A_TERM, WRITES_NOTHING, DOES_NOT_BIND, SLOW, QUICK, ALSO_QUICK, BEHAVIOURS };

/* The estimates put `first` ahead of the rest. */
static struct {
    int first, runs;
} planted;

typedef struct {
    tw_kernel kernel, *inner;
    int behaviour;
} planted_kernel;

static void planted_propose(const tw_solver *solver, const tw_problem *p, const tw_target *target,
                            tw_offers *offers) {
    if (p->depth != PLANTED_DEPTH)
        tw_object(offers, "takes only its own depth");
    for (int behaviour = 0; behaviour < BEHAVIOURS && p->depth == PLANTED_DEPTH; behaviour++)
        tw_offer(offers, &(tw_candidate){
                             p, { behaviour }, .cost.math_s = behaviour == planted.first ? 1e-3 : 2e-3 });
}

/* Each takes a fixed time by the clock, so that which wins does not depend on the machine. */
static tw_status planted_run(const tw_kernel *kernel, const tw_value *buffers, const tw_context *context) {
    const planted_kernel *self = (const planted_kernel *)kernel;
    const double end_s = tw_now_s() + (self->behaviour == SLOW ? 20e-3 : self->behaviour > SLOW ? 4e-3 : 0);
    planted.runs++;
    const tw_status status =
        self->behaviour == WRITES_NOTHING ? TW_OK : self->inner->run(self->inner, buffers, context);
    while (tw_now_s() < end_s)
        continue;
    return status;
}

static void planted_free(tw_kernel *kernel) {
    ((planted_kernel *)kernel)->inner->free(((planted_kernel *)kernel)->inner);
    free(kernel);
}

static tw_status planted_bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                              tw_device *device, tw_kernel **kernel) {
    if (candidate->knobs[0] == DOES_NOT_BIND)
        return TW_FAIL(TW_FAILED, "a planted failure to compile");
    tw_problem problem = *candidate->problem;
    problem.depth -= candidate->knobs[0] == SKIPS_A_TERM;
    planted_kernel *self = malloc(sizeof *self);
    *self = (planted_kernel){ { planted_run, planted_free }, .behaviour = candidate->knobs[0] };
    *kernel = &self->kernel;
    return tw_reference_solver.bind(&(tw_candidate){ &problem, { 1 } }, target, NULL, device, &self->inner);
}

static tw_status planted_start(const tw_host *host) {
    return host->add_solver(&(tw_solver){ .name = "cpu.planted",
                                          .kind = TW_ON_REQUEST,
                                          .knob_names = { "behaviour" },
                                          .propose = planted_propose,
                                          .bind = planted_bind });
}

static const tw_plugin planted_plugin = { TW_PLUGIN_LAYOUT, planted_start };
