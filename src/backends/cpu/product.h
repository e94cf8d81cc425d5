/* The loops around the register tile. */
#pragma once
#include "backends/cpu/epilogue.h"
#include "backends/cpu/feed.h"
#include "backends/cpu/share.h"

/* The largest block that a product's epilogue is given. */
#define TW_STRIP_SIZE ((tw_block_size){ TW_TILE_ROWS, TW_GROUP_COLUMNS })

/* Whether neighbouring tasks have the same columns, and so share a packed B. Otherwise they share their A. */
bool tw_tasks_run_down(const tw_problem *p, const tw_blocking *blocking);
int64_t tw_count_tasks(const tw_problem *p, const tw_blocking *blocking);
tw_team tw_product_team(const tw_problem *p, const tw_blocking *blocking);
tw_status tw_product_bind(const tw_problem *p, const tw_isa *isa, const tw_blocking *blocking,
                          tw_kernel **kernel);
