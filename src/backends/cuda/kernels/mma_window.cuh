/* One thread's share in gathering a convolution's A. Its rows are output pixels, and its terms are each tap's
 * channels. An address is a part for the row plus a part for the term, and so is the test for the padding: a
 * row has a bit for each tap of each axis that is in the input, and a term wants one bit from each axis. */
#pragma once
#include "mma_copy.cuh"
#include "strided.cuh"

INLINE u32 take_digit(u32 &number, const tw_divisor_argument &base) {
    const u32 whole = number;
    number = quotient(whole, base);
    return whole - number * (u32)base.value;
}

struct window_part {
    int offset;
    u32 bits; /* the lowest is for a row that exists */
};

struct window_copier : copier<a_panel, TILE_M> {
    const tw_gather_argument &window;
    window_part rows[PIECES / REPEATS], terms[REPEATS];
    int counts[REPEATS];
    u32 next_term;

    __device__ window_copier(const tw_gather_argument &of) : window(of), next_term(first_element()) {}

    /* Offsets are from the tile's first image, so that they fit in 32 bits. */
    __device__ void aim(const char *input, int, u32 first, u32 count, int) {
        u32 first_image = first;
        UNROLLED_FOR (int axis = 0; axis < WINDOW_AXES; axis++)
            first_image = quotient(first_image, window.axes[axis].outputs);
        from = input + first_image * window.image_pitch;
        place = a_panel::place(first_run(), first_element());
        UNROLLED_FOR (int i = 0; i < PIECES / REPEATS; i++) {
            u32 rest = first + first_run() + i * DOWN;
            rows[i] = { 0, rest < count };
            UNROLLED_FOR (int axis = 0; axis < WINDOW_AXES; axis++)
                add_position(rows[i], window.axes[axis], take_digit(rest, window.axes[axis].outputs));
            rows[i].offset += (rest - first_image) * (u32)window.image_pitch;
        }
    }

    static __device__ void add_position(window_part &row, const tw_gathered_axis &axis, u32 output) {
        const u32 origin = output * axis.stride - axis.padding;
        row.offset += origin * axis.pitch;
#pragma unroll 1
        for (u32 tap = 0; tap < (axis.first_bit ? (u32)axis.taps.value : 0); tap++)
            row.bits |= origin + tap * axis.dilation < axis.input ? axis.first_bit << tap : 0;
    }

    __device__ void begin(u32, int terms_left) {
        UNROLLED_FOR (int i = 0; i < REPEATS; i++) {
            u32 rest = next_term + elements_to(i);
            const int channel = take_digit(rest, window.tap_terms);
            terms[i] = { channel * (int)sizeof(T), 1 };
            UNROLLED_FOR (int axis = 0; axis < WINDOW_AXES; axis++) {
                const tw_gathered_axis &along = window.axes[axis];
                const u32 tap = axis == WINDOW_AXES - 1 ? rest : take_digit(rest, along.taps);
                terms[i].offset += tap * along.dilation * along.pitch;
                terms[i].bits |= along.first_bit << tap % 32;
            }
            counts[i] = first_element() + elements_to(i) >= terms_left ? 0
                        : HAS_SHORT_TAPS ? max(0, min(window.channels - channel, PIECE))
                                         : PIECE;
        }
        next_term += STEP;
    }

    /* Nothing is copied after the last step, since the sums then take the ring's place. */
    static __device__ bool is_wanted(int terms_left) {
        return terms_left > 0 && (DOWN <= TILE_M || first_run() < TILE_M);
    }

    __device__ void proceed(u32 panel, int terms_left, int part, int parts) {
        UNROLLED_FOR (int piece = 0; piece < PIECES; piece++)
            if (is_due(piece, PIECES, part, parts)) {
                const window_part row = rows[piece / REPEATS], term = terms[piece % REPEATS];
                start(is_wanted(terms_left), panel + destination(piece),
                      from + (u32)(row.offset + term.offset),
                      (row.bits & term.bits) == term.bits ? counts[piece % REPEATS] : 0, held[piece]);
            }
    }

    /* Reads `count` elements, and makes the rest zeros. They pass through L1 where a tile's windows overlap
     * within a step or two. */
    template <class Piece>
    static __device__ void start(bool is_wanted, u32 to, const char *at, int count, Piece &held) {
#define GATHER(cache)                                                                        \
    asm volatile("{ .reg .pred p; setp.ne.b32 p, %2, 0; @p cp.async." cache ".shared.global" \
                 " [%0], [%1], %3, %4; }" ::"r"(shared_address(to)),                         \
                 "l"(at), "r"((int)is_wanted), "n"(PIECE_BYTES), "r"(count * (int)sizeof(T)))
        __builtin_assume(__isGlobal(at));
        if constexpr (HAS_ASYNC_COPIES && PIECE_BYTES == 16 && !HAS_FEW_CHANNELS) {
            GATHER("cg");
        } else if constexpr (HAS_ASYNC_COPIES) {
            GATHER("ca");
        } else {
            held = count == PIECE ? *(const Piece *)at : Piece();
            UNROLLED_FOR (int i = 0; i < (HAS_SHORT_TAPS ? PIECE - 1 : 0); i++)
                if (count < PIECE && i < count)
                    ((T *)&held)[i] = ((const T *)at)[i];
        }
    }

    __device__ void end(u32 panel, int terms_left) const {
        UNROLLED_FOR (int piece = 0; piece < PIECES; piece++)
            end_copy(is_wanted(terms_left), panel + destination(piece), held[piece]);
    }
};
