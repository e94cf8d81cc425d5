/* A product as a call of the library, on its own solvers alone. */
#pragma once
#include "matrix.h"

/* A failure has written nothing. */
tw_status run_program(const product *p);
