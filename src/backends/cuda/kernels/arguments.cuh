/* The kernels' parameters. The host's C includes this file too, so the two cannot disagree. */
#pragma once

enum { TW_BATCH_AXES = 6 };

/* Batch axes are listed from the innermost outwards. */
typedef struct {
    long long rows, columns, depth, batches;
    long long batch_extents[TW_BATCH_AXES];
    int batch_rank;
} tw_extents_argument;

typedef struct {
    union {
        char *address;
        float f32; /* a number */
        double f64;
        int i32;
        long long i64;
    };
    long long row_stride, column_stride, batch_strides[TW_BATCH_AXES];
} tw_tensor_argument;

typedef struct {
    long long a, b[2];
} tw_depth_strides_argument;

typedef struct {
    long long entries, entry_stride;
} tw_table_argument;

/* A row's positions are in lines, each padded to whole strips. `terms` leaves out that padding. */
typedef struct {
    long long rows, line, length, terms;
    long long rounds, part_rounds, partial_bytes;
    int bands, parts, pass;
    int wave; /* the blocks that run at once */
} tw_reduction_argument;

enum { TW_TILE_SKEW_BYTES = 16 };

/* The plug-in interface's tw_fault, and its kinds. */
typedef struct {
    long long value, tag, group, start;
} tw_fault_argument;

enum { TW_KERNEL_BAD_INDEX = 1, TW_KERNEL_BAD_OFFSET, TW_KERNEL_FAULT_KINDS = 4 };

/* Below 2^31, n / value is (n + the high word of n * multiplier) >> shift. */
typedef struct {
    long long value;
    unsigned multiplier, shift;
} tw_divisor_argument;

/* A scale or a zero for each block of an operand. */
typedef struct {
    int tensor, is_number; /* the tensor is negative for a literal */
    float literal;
    long long lines, terms, depth_stride;
} tw_blockwise_argument;

typedef struct {
    tw_blockwise_argument scale, zero;
} tw_coefficients_argument;

/* Of sums that were split along the depth. */
typedef struct {
    long long stride;
    int count;
} tw_parts_argument;

/* The scales of one of the instruction's operands. A step's is at (step >> step_shift) * depth_stride. */
typedef struct {
    int tensor, is_number; /* as above */
    float literal;
    unsigned lines;
    int line_stride, depth_stride, step_shift;
} tw_scale_argument;

/* A convolution's geometry, from the width outwards. */
typedef struct {
    unsigned outputs[3], taps[3];
    int strides[3], dilations[3], paddings[3];
    int channels, has_groups; /* a group's channels, in whole lines */
} tw_window_argument;

/* Where a padded copy comes from, likewise. */
typedef struct {
    long long strides[3], image_stride, outer_stride;
    unsigned inputs[3], outputs[3], padding, images, channels, padded_channels;
} tw_pad_argument;

/* One axis of a convolution whose windows are gathered by threads. */
typedef struct {
    tw_divisor_argument outputs, taps;
    int input, stride, dilation, padding;
    int pitch;          /* in bytes, from one input pixel to the next */
    unsigned first_bit; /* of its taps' bits, which say that they are in the input; 0 if they always are */
} tw_gathered_axis;

typedef struct {
    tw_gathered_axis axes[3]; /* from the width outwards */
    tw_divisor_argument tap_terms;
    long long image_pitch;
    int channels; /* a tap's terms after so many are zeros */
} tw_gather_argument;

/* Operands are listed as A and then each product's B. A pair of nibbles counts as one term. */
typedef struct {
    int pitches[3]; /* bytes from one run of adjacent elements to the next */
    int depth;
    unsigned tile_rows, tile_columns;
    tw_gather_argument window;
} tw_mma_argument;

/* The last tile of A or of B, and how many of its lines are loaded. */
typedef struct {
    int first_line, lines;
} tw_tail_argument;

/* A unit is the tiles of one cluster: neighbours in a column of tiles, which share their B. */
typedef struct {
    int rows, columns, steps;
    unsigned unit_rows, unit_columns, units, inner_batches;
    unsigned band;                       /* rows of units that are swept together, to share operands in L2 */
    unsigned operands[3], warm_bytes[3]; /* the As, then the Bs, and how much to bring into L2 at the start */
    int early_steps;                     /* of larger weights, likewise */
    int streams_weights, streams_activations; /* they are large, and this wave is their only use */
    tw_tail_argument tails[2];
    tw_scale_argument scales[2];
    tw_window_argument window;
} tw_schedule_argument;

typedef struct {
    unsigned long long opaque[16];
} __attribute__((aligned(64))) tw_tensor_map;

/* How the Hopper kernel reaches a tensor of its epilogue. */
enum {
    TW_AS_NUMBER,
    TW_BY_COLUMN, /* the same in every row: fetched ahead, one value for each of the tile's columns */
    TW_BY_ROW,
    TW_STAGED, /* moved by TMA, through shared memory */
    TW_RELAYED /* moved by the warps that hold the sums */
};
