/* The CPU as a target: its instruction set, threads and caches. */
#pragma once
#include "backends/cpu/isas.h"
#include "solver/solver.h"

/* One core of a typical server, with the portable instruction set. */
extern const tw_target tw_usual_cpu;

/* This machine, as TILEWRIGHT_ISA and TILEWRIGHT_THREADS set it. */
tw_status tw_find_cpu(tw_target *target);
/* Changes a target to one that need not be present, such as "avx512" or "avx2:cores=64:l2=1M". False if the
 * name is no such thing. */
bool tw_name_cpu(tw_target *target, const char *name);

const tw_isa *tw_isa_of(const tw_target *target);
/* The rate at which this many threads stream through data of this size, call after call. */
double tw_bytes_per_second(const tw_target *target, int threads, double bytes);
