/* NVTX ranges, which name our launches in NVIDIA's tools. They do nothing unless such a tool is attached. */
#pragma once
#include "base/common.h"

/* Whether ranges will be seen. Call it once, before the others. */
bool tw_start_nvtx(void);
void tw_nvtx_push(const char *name, const char *detail);
void tw_nvtx_pop(void);
