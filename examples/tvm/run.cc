// Runs the library that export.py wrote, on rows of ones, with no Python. build.sh builds it.
#include <tvm/ffi/container/tensor.h>
#include <tvm/ffi/extra/module.h>

#include <algorithm>
#include <cstdio>

struct Heap {
    void AllocData(DLTensor *tensor) {
        tensor->data = operator new(tvm::ffi::GetDataSize(*tensor), alignment);
    }
    void FreeData(DLTensor *tensor) { operator delete(tensor->data, alignment); }
    static constexpr std::align_val_t alignment{ 64 }; // as TVM's own kernels expect
};

int main(int argc, char **argv) try {
    if (argc != 2) {
        std::fprintf(stderr, "usage: %s LIBRARY\n", argv[0]);
        return 2;
    }
    using tvm::ffi::Module;
    using tvm::ffi::Tensor;
    const int cpu = kDLCPU, pooled_allocator = 2;
    const Module library = Module::LoadFromFile(argv[1]);
    const auto machine = library->GetFunction("vm_load_executable").value()().cast<Module>();
    machine->GetFunction("vm_initialization").value()(cpu, 0, pooled_allocator);

    const Tensor x = Tensor::FromNDAlloc(Heap(), { 3, 64 }, { kDLFloat, 32, 1 }, { kDLCPU, 0 });
    std::fill_n(static_cast<float *>(x.data_ptr()), x.numel(), 1.0F);
    const auto y = machine->GetFunction("main").value()(x).cast<Tensor>();
    for (int64_t i = 0; i < y.numel(); i++)
        std::printf("%.4f%c", static_cast<float *>(y.data_ptr())[i], (i + 1) % y.shape()[1] ? ' ' : '\n');
} catch (const std::exception &error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
}
