#include "tensor_file.h"

bool was_taken;

int LLVMFuzzerInitialize(int *count, char ***words) { return 0; }

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t bytes) {
    was_taken = try_tensor_file(data, bytes, &safetensors_format, NULL);
    was_taken |= try_tensor_file(data, bytes, &safetensors_format, "w");
    return 0;
}
