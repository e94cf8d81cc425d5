/* From a call's arguments to its plan. */
#pragma once
#include "api/check.h"

/* A new reference to the plan for arguments that have passed tw_check_arguments. */
tw_status tw_find_plan(tw_program *program, const tw_arguments *arguments, tw_plan **plan);
