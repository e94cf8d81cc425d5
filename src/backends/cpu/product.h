/* The loops around the register tile. */
#pragma once
#include "backends/cpu/epilogue.h"
#include "backends/cpu/feed.h"
#include "backends/cpu/share.h"

/* The largest block that a product's epilogue is given: whole strips in every form, and enough of them to
 * transpose in squares. */
enum { TW_BAND_ROWS = 24 };
#define TW_BAND_SIZE ((tw_block_size){ TW_BAND_ROWS, TW_GROUP_COLUMNS })

/* Whether neighbouring tasks have the same columns, and so share a packed B. Otherwise they share their A. */
bool tw_tasks_run_down(const tw_problem *p, const tw_blocking *blocking);
int64_t tw_count_tasks(const tw_problem *p, const tw_blocking *blocking);
tw_team tw_product_team(const tw_problem *p, const tw_blocking *blocking);
tw_status tw_product_bind(const tw_problem *p, const tw_isa *isa, const tw_blocking *blocking,
                          tw_kernel **kernel);
