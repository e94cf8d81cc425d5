/* The CPU as a target: its instruction set, threads and caches. */
#pragma once
#include "backends/cpu/isa.h"
#include "solver/solver.h"

/* One core of a typical server, with the portable instruction set. */
extern const tw_target tw_usual_cpu;

/* This machine, as TILEWRIGHT_ISA and TILEWRIGHT_THREADS set it. */
tw_status tw_find_cpu(tw_target *target);
/* Gives a target the named instruction set, which this machine need not have. False if there is none. */
bool tw_set_isa(tw_target *target, const char *name);
/* For messages: the instruction sets that this machine runs, best first. */
void tw_list_usable_isas(tw_text *text);

const tw_isa *tw_isa_of(const tw_target *target);
/* The rate at which this many threads stream through data of this size, call after call. */
double tw_bytes_per_second(const tw_target *target, int threads, double bytes);
