/* The contracts between the planner and the back ends: ours, and those of plug-ins.
 *
 * A plug-in is a shared library that says TW_PLUGIN(start). `start` adds devices and solvers through the
 * host's table of functions, so a plug-in links against nothing. Later releases keep its source compiling,
 * if it names the fields that it initialises; a binary built for another layout is refused. This is C11. */
#ifndef TILEWRIGHT_PLUGIN_H
#define TILEWRIGHT_PLUGIN_H

#include <stdbool.h>

#include "../tilewright.h"
#include "operations.h"

enum { TW_TYPE_COUNT = TW_BOOL + 1 };

typedef struct tw_text tw_text;     /* a growing string */
typedef struct tw_offers tw_offers; /* what one solver says about one problem */

/* Problems */

enum { TW_MAX_PRODUCTS = 2, TW_MAX_REDUCTIONS = 6, TW_MAX_TENSORS = 48, TW_MAX_NODES = 512 };

/* A lookup reads its tensor index * entry_stride elements further on than a load would. The index is the
 * element of the tensor `indices`, of i32 or i64, plus `entries` if it is negative. If one is out of range, a
 * kernel on the host writes nothing, and fails with TW_BAD_INDEX. One that is queued reads zero, and leaves a
 * tw_fault. */
typedef struct {
    int indices;
    int64_t entries, entry_stride;
} tw_table;

/* Bad data that a queued kernel found. If its device has `alloc_on_host`, the kernel of a problem with
 * lookups or groups finds one of these at buffers[TW_FAULT_BUFFER].address. It stores `value` and `tag` at
 * once, last. */
typedef struct {
    int64_t value;        /* the index or the offset */
    uint64_t tag;         /* its kind, plus TW_FAULT_KINDS times the table's entries or the rows */
    int64_t group, start; /* of an offset: whose it is, and the one before it */
} tw_fault;

enum { TW_FAULTY_INDEX = 1, TW_FAULTY_OFFSET, TW_FAULT_KINDS = 4, TW_FAULT_BUFFER = 2048 };

/* Memory, without an address: at run time it starts `offset` elements into buffers[buffer].address. */
typedef struct {
    enum {
        TW_VARIABLE,
        TW_CONSTANT, /* the same on every call, so work on it alone can be a child that runs once */
        TW_BY_VALUE  /* a number of a wide type: buffers[buffer] is its value */
    } role;
    tw_type type;
    int buffer;
    int alignment;                        /* of the first element, in bytes, up to the target's */
    int64_t offset, strides[TW_MAX_RANK]; /* an axis of extent one has stride zero */
    bool is_table;
    tw_table table;
} tw_tensor_info;

/* A value for each block of an operand, whose lines are the rows of `a` or the columns of `b`. For term k of
 * line i it is the tensor's element in row or column i / lines, and (k / terms) * depth_stride further on. */
typedef struct {
    int tensor; /* negative: `literal` serves every block */
    double literal;
    int64_t lines, terms, depth_stride;
} tw_blockwise;

/* Elements that hold two 4-bit integers each, or eight if they are i32, lowest nibble first. Along that axis
 * the tensor's stride leads from one element to the next, and the last may be only partly used. */
typedef struct {
    enum { TW_NO_NIBBLES, TW_ALONG_DEPTH, TW_ALONG_LINES } axis;
    bool are_signed;
} tw_nibbles;

/* Where an element is and how it is decoded are independent: a window of int8 may have a scale. */
typedef struct {
    int tensor;
    int64_t depth_stride;
    enum { TW_STRIDED, TW_WINDOWED, TW_GATHERED, TW_GROUPED } fetch;
    enum {
        TW_AS_STORED,
        TW_DEQUANTISED, /* (element or nibble - zero) * scale; the scale may be applied to partial sums */
        TW_UNPACKED     /* nibbles, as i8 */
    } decode;
    /* An operand that is as stored has none of these. */
    tw_type type; /* in which it enters the product */
    tw_nibbles nibbles;
    tw_blockwise scale, zero;
} tw_operand;

/* `a` does not vary along columns, nor `b` along rows. */
typedef struct {
    tw_operand a, b;
} tw_product;

/* One spatial axis of a convolution. Tap t of output o reads the input at o * stride - padding + t *
 * dilation, or zero where that is outside it. */
typedef struct {
    int64_t input, output, taps; /* sizes */
    int64_t stride, dilation, padding;
    int64_t input_stride, filter_stride; /* in elements; zero along a size of one */
} tw_window_axis;

enum { TW_WINDOW_AXES = 3 };

/* How a convolution is a product. It is the problem's only one; `a` is the input, and TW_WINDOWED, and `b` is
 * the filter. Row i is (image, output along each axis), and term k is (tap along each axis, channel), both in
 * row-major order. The columns are a group's output channels. From each tensor's start in its batch:
 *
 *     a[i, k] is at image * image_stride + sum of position * input_stride + channel * a.depth_stride
 *     b[k, j] is at j * its column stride + sum of tap * filter_stride + channel * b.depth_stride
 *
 * So `a` has no row stride, and with one channel neither has a depth stride. The batch axes are the images,
 * unless the rows hold them all, and then the groups, unless there is one. `a` is as stored. `b` has no
 * nibbles, and any scale and zero are the same along the depth, with blocks of one line. */
typedef struct {
    int64_t rank;             /* the last so many axes are the program's; those before have sizes of one */
    int64_t groups, channels; /* the input's channels in one group */
    int64_t image_stride;
    tw_window_axis axes[TW_WINDOW_AXES];
} tw_window;

/* One value, held in the wide form of `type`. An operation's arguments share one wide type, a `where`'s
 * condition aside. A store rounds its argument to its tensor's type, as a cast does. */
typedef struct {
    tw_op op;
    tw_type type;
    int args[TW_MAX_ARITY]; /* earlier nodes: as many as its arity */
    int index;              /* the tensor of a load, lookup or store, or which product */
    tw_value literal;
} tw_node;

/* One kernel's work. For every batch index, row i and column j:
 *
 *     product[p] = sum over k < depth of a[..., i, k] * b[..., k, j]     for each of 0 to 2 products
 *     then the epilogue's nodes, in order: loads, arithmetic, and last the stores
 *
 * Every tensor has a stride for every axis of the problem, so transposes and broadcasts need no flags.
 * The last two axes are rows and columns; any before them are batch. No extent or depth is zero.
 * A load may be at the very address of a store: read each element before writing it, and write it once.
 *
 * Where `b` is TW_GROUPED, there is one batch axis, along which only `b` and the tensor `offsets` vary. Each
 * row is computed once: in the first batch whose offset, of i32 or i64, is past it, or else with products of
 * zero. If the offsets decrease or leave 0 to the rows, a kernel on the host writes nothing, and fails with
 * TW_BAD_VALUE. One that is queued stays within its tensors, and leaves a tw_fault.
 *
 * A problem with `reduced_axes` has reductions among its nodes. It has products too only for a solver that
 * `reduces_products`, and then only the columns are reduced. Each reduction combines its argument over all of
 * those axes, in one wide type, and gives the result at every position along them. The columns are reduced
 * and the rows are not; any reduced batch axes are the last ones. So a kernel can give each row of each kept
 * batch to one thread, warp or block, which passes over it once for each reduction that needs an earlier one,
 * and once more to store. A store with no stride along the reduced axes is of a value that does not vary
 * along them. If `invariant`, the order of a sum may depend on the reduced extents alone. */
typedef struct {
    int rank;
    int64_t extents[TW_MAX_RANK], depth;
    int product_count, tensor_count, node_count;
    tw_product products[TW_MAX_PRODUCTS]; /* two products have the same `a`, and `b`s that are stored alike */
    tw_window window;                     /* all zero, unless `a` is windowed */
    int offsets;                          /* a tensor, if `b` is grouped */
    const tw_tensor_info *tensors;
    const tw_node *nodes;
    uint32_t reduced_axes; /* a bit for each axis that the epilogue reduces; a solver must look at this */
    bool has_lookups;      /* and at this. Only this comes with a product, and only on the CPU */
    tw_math math;
    bool invariant;
} tw_problem;

/* Devices */

/* Hardware as plain data, so that planning needs none. */
typedef struct {
    char name[64];
    tw_device_kind kind;
    int cores;     /* usable CPU threads, or multiprocessors */
    int alignment; /* the widest that a kernel cares about, in bytes: at most 16 */
    double clock_hz, memory_bytes_per_s;
    int64_t l1_bytes, l2_bytes, l3_bytes; /* on a GPU, l1_bytes is the shared memory of one block */
    int architecture;                     /* the back end's own code: an ISA, or a compute capability */
    double peak_flops[TW_TYPE_COUNT];     /* of products, by operand type, on all cores; 0 if not known */
    bool is_strict;                       /* a kernel that is in no cache is an error, and is not compiled */
} tw_target;

/* A device owns memory, order and time. It is opened once and never closed. Operations that a device has no
 * need of still exist. */
typedef struct tw_device tw_device;
struct tw_device {
    tw_device_id id;
    tw_target target;

    /* Everything below, and every bind and run of a kernel, happens between these two, which nest. */
    tw_status (*enter)(tw_device *, bool *switched);
    void (*leave)(tw_device *, bool switched);

    /* Lasting memory, aligned to 64 bytes. */
    tw_status (*alloc)(tw_device *, size_t bytes, void **memory);
    void (*free)(tw_device *, void *memory);
    /* Dirty memory for the work queued on `stream` between the two calls. Cheap when repeated. */
    tw_status (*borrow)(tw_device *, size_t bytes, void *stream, void **memory);
    void (*give_back)(tw_device *, void *memory, void *stream);
    /* Between any of the host's and this device's memory. */
    tw_status (*copy)(tw_device *, void *to, const void *from, size_t bytes, void *stream);

    /* Makes an event at this point of the stream. */
    tw_status (*mark)(tw_device *, void *stream, void **event);
    /* Holds the stream's later work until the event, and says whether that has already happened. */
    tw_status (*await)(tw_device *, void *event, void *stream, bool *happened);
    /* Waits for `end`. */
    tw_status (*elapsed)(tw_device *, void *start, void *end, double *seconds);
    void (*forget)(tw_device *, void *event);
    tw_status (*finish)(tw_device *, void *stream);

    /* Whether a graph is recording the stream's work, instead of running it. */
    bool (*capturing)(tw_device *, void *stream);
    /* Calls `work` with a stream of its own, which no capture concerns, and waits for that stream. */
    tw_status (*aside)(tw_device *, tw_status (*work)(void *argument, void *stream), void *argument);

    /* The host's memory, which kernels can write at the same address. Freeing it waits for them. Both are
     * NULL if this device's kernels check their indices before they return. */
    tw_status (*alloc_on_host)(tw_device *, size_t bytes, void **memory);
    void (*free_on_host)(tw_device *, void *memory);
};

/* Solvers */

enum { TW_MAX_KNOBS = 12, TW_MAX_CHILDREN = 5 };

typedef struct tw_solver tw_solver;

/* Arithmetic and memory traffic overlap; the other terms add. */
typedef struct {
    double launch_s, math_s, memory_s, epilogue_s;
} tw_cost;

/* Work to be done before a candidate's own, into a buffer from the host's `buffer`. A child that reads only
 * constants runs once: its result belongs to the program, and equal children of other plans share it. */
typedef struct {
    const tw_problem *problem;
    const tw_solver *solver; /* for a layout that is private to the two; NULL lets the planner choose */
} tw_child;

typedef struct {
    const tw_problem *problem;   /* as proposed, or rewritten to read the children's results */
    int32_t knobs[TW_MAX_KNOBS]; /* with the solver's name, these are the whole choice */
    int child_count;
    tw_child children[TW_MAX_CHILDREN];
    size_t workspace_bytes; /* arrives dirty, aligned to 64 bytes */
    tw_cost cost;           /* children aside */
    double waves,
        padding;        /* for explanations: rounds of tiles over the cores, and the share of them wasted */
    const char *remark; /* for explanations too: a literal, or NULL */
    const tw_solver *solver; /* set when it is offered */
} tw_candidate;

/* A candidate bound to its sizes. It is immutable, and holds nothing of the candidate's memory. */
typedef struct tw_kernel tw_kernel;
struct tw_kernel {
    /* Allocates nothing. `buffers` is indexed by tw_tensor_info.buffer. */
    tw_status (*run)(const tw_kernel *, const tw_value *buffers, const tw_context *);
    void (*free)(tw_kernel *);
};

/* A compiled source. It belongs to its back end's cache, and lasts as long as the process. */
typedef struct {
    const void *image;
    size_t image_bytes;
    const char *report; /* the compiler's */
} tw_binary;

typedef enum {
    TW_OWN,
    TW_LAST_RESORT, /* ours, but slow: it runs only where nothing else applies, or when named */
    TW_VENDOR,      /* another library's kernels: "auto" allows them, and "own" does not */
    TW_ON_REQUEST   /* runs only when named, or when chosen by tuning */
} tw_solver_kind;

/* One algorithm. It objects to a problem, or offers candidates with estimates; the planner picks one, and
 * the solver binds it to a kernel. */
struct tw_solver {
    const char *name;
    const char *file; /* where its choices are made */
    tw_device_kind device;
    tw_solver_kind kind;
    const char *knob_names[TW_MAX_KNOBS];
    double compile_s;      /* what a first use takes, if that is over a second: tuning allows for it */
    bool reduces_products; /* only then is it asked about a problem with both */
    void *state;

    /* Pure: loads no library and opens no device. */
    void (*propose)(const tw_solver *, const tw_problem *, const tw_target *, tw_offers *);
    /* Both are NULL unless it generates code, and neither needs a device. */
    void (*render)(const tw_candidate *, const tw_target *, tw_text *source);
    tw_status (*compile)(const tw_candidate *, const tw_target *, const char *source, const tw_binary **);
    /* If this or `compile` gives TW_UNSUPPORTED or TW_UNAVAILABLE, the planner takes the next candidate. */
    tw_status (*bind)(const tw_candidate *, const tw_target *, const tw_binary *, tw_device *, tw_kernel **);
};

/* One kind of device, and the solvers that run on it. */
typedef struct {
    const char *name;
    tw_device_kind kind;             /* given out when it is added */
    const tw_solver *const *solvers; /* ends with NULL; their `device` becomes its kind */
    const char *target_names;        /* for messages */
    tw_status (*open)(int index, tw_device **device);
    /* Describes hardware that need not be present. False if the name is not one of this back end's. */
    bool (*describe)(const char *name, tw_target *target);
    /* Indented lines: what was found, what is missing, and how to get it. */
    void (*diagnose)(tw_text *report);
} tw_backend;

/* Plug-ins */

/* The library's services. Whatever is added must last as long as the process. */
typedef struct {
    tw_status (*add_backend)(tw_backend *);
    tw_status (*add_solver)(const tw_solver *); /* for a device that is there already */

    void (*offer)(tw_offers *, const tw_candidate *);
    bool (*object)(tw_offers *, const char *format, ...);       /* gives false */
    void *(*keep)(tw_offers *, const void *data, size_t bytes); /* a copy that lasts as the candidates do */
    int (*buffer)(tw_offers *, size_t bytes);                   /* a new buffer, for a child to fill */
    tw_problem *(*clone)(const tw_problem *);                   /* in one block, for free() */

    void (*set_error)(const char *format, ...);
    void (*print)(tw_text *, const char *format, ...);
    void (*parallel_for)(const tw_context *, int count, void (*task)(void *argument, int i), void *argument);

    /* What the types and operations mean, one value at a time. `from` is the last argument's type. */
    tw_value (*load)(const void *address, tw_type);
    void (*store)(void *address, tw_type, tw_value); /* of a value that has been cast to the type */
    tw_value (*cast)(tw_value, tw_type from, tw_type to);
    tw_value (*evaluate)(tw_op, tw_type type, tw_type from, const tw_value args[TW_MAX_ARITY]);
    int (*arity)(tw_op);
    int (*size)(tw_type); /* in bytes */
} tw_host;

/* Changes with any struct's size or the table of operations; raise the first term for other changes. */
#define TW_PLUGIN_LAYOUT                                                               \
    (UINT64_C(1) << 56 | (uint64_t)TW_OP_STORE << 48 |                                 \
     (uint64_t)(sizeof(tw_node) + sizeof(tw_tensor_info) + sizeof(tw_problem)) << 32 | \
     (sizeof(tw_candidate) + sizeof(tw_solver)) << 16 |                                \
     (sizeof(tw_device) + sizeof(tw_backend) + sizeof(tw_host)))

typedef struct {
    uint64_t layout;
    tw_status (*start)(const tw_host *);
} tw_plugin;

#define TW_PLUGIN(start) TW_API const tw_plugin tw_this_plugin = { TW_PLUGIN_LAYOUT, start }

/* Starts a plug-in that is part of the calling program. Programs compiled afterwards see what it adds. */
TW_API tw_status tw_add_plugin(const tw_plugin *plugin);

#endif
