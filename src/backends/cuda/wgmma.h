/* cuda.wgmma: products and convolutions on Hopper's tensor cores.
 *
 *     wgmma_operands.c   which operands it takes, and the copies that they need first
 *     wgmma_propose.c    the configurations that it offers
 *     wgmma_model.c      how long each should take
 *     wgmma_layout.c     how a block's shared memory is divided
 *     wgmma_schedule.c   which block does what
 *     wgmma_source.c     the head of a kernel's source
 *     wgmma.c            judges what that compiles to, and launches it */
#pragma once
#include "backends/cuda/im2col.h"
#include "backends/cuda/packing.h"

enum { TW_WGMMA_MAX_TENSORS = 24, TW_WGMMA_MAX_STAGED = 4, TW_WGMMA_MAX_GROUPS = 1023 };
/* Operands up to this size are brought into L2 at the start. More would delay the first step. */
enum { TW_WGMMA_WARM_BYTES = 6 << 20 };

/* How the operands reach the tensor cores. */
typedef struct {
    enum {
        TW_FED_AS_STORED,
        TW_FED_PACKED, /* one is quantised, and is decoded in registers */
        TW_FED_SCALED, /* both are 8 bits, with scales that are applied to each step's sums */
        TW_FED_NIBBLES /* both are 4-bit integers, and are widened to 8 bits */
    } feed;
    int element_bytes; /* as multiplied */
    bool promotes;     /* each step's sums are added up outside the tensor cores */
    bool packs_b;      /* if one is packed, which */
    tw_packing packing;
} tw_wgmma_form;

/* The knobs, in order. Rows and columns here are the instruction's. */
typedef struct {
    int32_t tile_m, tile_n; /* for each product */
    int32_t pingpong, cluster;
    int32_t swap;   /* the problem's `b` is the instruction's A */
    int32_t split;  /* 0: persistent blocks. Else a tile's depth is split among so many, of one cluster */
    int32_t slices; /* and then among so many teams of one block */
    int32_t residents, stages;
} tw_wgmma_config;

#define TW_WGMMA_KNOB_NAMES \
    "tile_m", "tile_n", "pingpong", "cluster", "swap", "split", "slices", "residents", "stages"

/* How one tensor of a persistent kernel's epilogue is reached. */
typedef struct {
    int way;
    int offset; /* in a slot, or among the vectors */
    int map;
} tw_wgmma_access;

typedef struct {
    int producers, consumers, threads, layers, stage_bytes, shared_bytes, map_count;
    int chunk_n, slots, slot_bytes, slot_load_bytes, vector_bytes, relay_bytes, relayed_count;
    tw_wgmma_access accesses[TW_WGMMA_MAX_TENSORS];
} tw_wgmma_layout;

/* A candidate, spelled out. */
typedef struct {
    const tw_problem *problem;
    double bytes; /* the problem's least traffic */
    tw_wgmma_form form;
    tw_wgmma_config config;
    tw_wgmma_layout layout;
} tw_wgmma_design;

/* The instruction's A or B: one of the problem's operands, or both of its `b`s. */
typedef struct {
    const tw_operand *operands[TW_MAX_PRODUCTS];
    int count, axis;
    int64_t lines;
    bool is_transposed; /* its lines are adjacent, and not its k */
} tw_wgmma_side;

enum { TW_SIDE_A, TW_SIDE_B };
tw_wgmma_side tw_wgmma_side_of(const tw_wgmma_design *design, int side);

static inline int tw_wgmma_width(const tw_wgmma_design *d) {
    return d->config.tile_n * (d->config.swap ? 1 : d->problem->product_count);
}

static inline int tw_wgmma_steps(const tw_wgmma_design *d) {
    return (int)tw_ceil_div(d->problem->depth, d->layout.layers * TW_TMA_LINE_BYTES / d->form.element_bytes);
}

/* In a block's table, which a warp fills 32 at a time. */
static inline int tw_wgmma_group_slots(const tw_problem *p) {
    return tw_is_grouped(p) ? (int)tw_round_up(tw_batches(p) + 1, 32) : 0;
}

bool tw_wgmma_takes_operands(const tw_problem *problem, tw_offers *offers);
/* Of a problem whose operands it takes. */
tw_wgmma_form tw_wgmma_form_of(const tw_problem *problem);
void tw_wgmma_prepare_operands(tw_candidate *candidate, tw_offers *offers);
/* Whether the scale of B differs between a tile's columns. */
bool tw_wgmma_scales_columns(const tw_wgmma_design *design);

/* Sets the layout and the stages. False if the tile leaves too little room. */
bool tw_wgmma_lay_out(tw_wgmma_design *design, const tw_target *target);
/* Whether an epilogue of `cost` instructions is written out for each of a thread's elements. */
bool tw_wgmma_is_unrolled(const tw_wgmma_design *design, int cost);

/* A unit is the tiles of one cluster. Of a grouped product, this is how many to expect. */
int64_t tw_wgmma_units(const tw_wgmma_design *design);
tw_schedule_argument tw_wgmma_schedule(const tw_wgmma_design *design, const tw_target *target);

tw_cost tw_wgmma_estimate(const tw_wgmma_design *design, const tw_target *target, int instructions);

bool tw_wgmma_applies(const tw_problem *problem, const tw_target *target, tw_offers *offers);
void tw_wgmma_propose(const tw_solver *solver, const tw_problem *given, const tw_target *target,
                      tw_offers *offers);
tw_wgmma_design tw_wgmma_design_of(const tw_candidate *candidate, const tw_target *target);

typedef struct {
    char text[64];
} tw_wgmma_name;

tw_wgmma_name tw_wgmma_name_of(const tw_wgmma_design *design);
void tw_wgmma_render(const tw_candidate *candidate, const tw_target *target, tw_text *source);
tw_status tw_wgmma_compile(const tw_candidate *candidate, const tw_target *target, const char *source,
                           const tw_binary **binary);
tw_status tw_wgmma_bind(const tw_candidate *candidate, const tw_target *target, const tw_binary *binary,
                        tw_device *device, tw_kernel **kernel);
