/* Compiling candidates, for a plan or ahead of any. Neither needs a device. */
#pragma once
#include "plan/select.h"

/* The option's solver must be one that generates code. */
tw_status tw_compile_option(const tw_option *option, const tw_target *target, const tw_binary **binary);

/* Compiles the chosen kernels, and those that a sibling of the target might choose instead. */
tw_status tw_compile_ahead(const tw_program *program, const tw_job *job, const tw_target *target);
