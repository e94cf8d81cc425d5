/* Prints the layouts of one CuTe kernel for draw.py, which defines its configuration. For each: its name, the
 * layout as CuTe prints it, and a table of numbers that CuTe computes from it. */
#include <cstdio>
#include <vector>

#if SM == 80
#include "cute_sm80_layouts.cuh"
#else
#include "cute_sm90_layouts.cuh"
#endif

template <class Layout, class Value>
void report(const char *name, Layout layout, int rows, int columns, Value value) {
    printf("%s\n", name);
    print(layout);
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++)
            printf("%s%d", column ? " " : "\n", (int)value(row, column));
    printf("\n\n");
}

/* Where each element of a stage lies in shared memory, in bytes. */
template <class Ring> void report_addresses(const char *name, Ring ring) {
    alignas(1024) static Operand memory[cosize_v<Ring>];
    Tensor stage = make_tensor(make_smem_ptr(memory), ring)(_, _, 0);
    report(name, ring, size<0>(stage), size<1>(stage),
           [&](int line, int k) { return (&stage(line, k) - memory) * sizeof(Operand); });
}

/* Which thread holds each element: the lowest, if several do. `partition` is given a tile of coordinates. */
template <class Layout, class Extents, class Partition>
void report_owners(const char *name, Layout layout, Extents extents, Partition partition) {
    std::vector<int> owners(size(extents));
    Tensor owner = make_tensor(owners.data(), extents);
    for (int thread = size<0>(layout) - 1; thread >= 0; thread--) {
        Tensor mine = partition(thread, make_identity_tensor(extents));
        for (int i = 0; i < size(mine); i++)
            owner(mine(i)) = thread;
    }
    report(name, layout, size<0>(extents), size<1>(extents), owner);
}

int main() {
    const Mma mma;
    report_addresses("ring_a", RingA{});
    report_addresses("ring_b", RingB{});
    report_owners("sums", mma.get_layoutC_TV(), TileShape{},
                  [&](int thread, auto tile) { return mma.get_slice(thread).partition_C(tile); });
#if SM == 80
    const auto load = make_load<A_MAJOR, TILE_M>();
    const auto step = Shape<Int<TILE_M>, Int<TILE_K>>{};
    report_owners("load", load.get_layoutS_TV(), step,
                  [&](int thread, auto tile) { return load.get_slice(thread).partition_S(tile); });
    report_owners("held_a", mma.get_layoutA_TV(), step,
                  [&](int thread, auto tile) { return mma.get_slice(thread).partition_A(tile); });
#endif
}
