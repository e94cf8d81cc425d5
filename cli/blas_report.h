/* The calls that a program made of our BLAS, as a table or as JSON. */
#pragma once
#include "../blas/tally.h"
#include "base/text.h"

tw_status report_blas_calls(const tally *counts, bool as_json, tw_text *out);
