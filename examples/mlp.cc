// Two layers from C++: the program owns copies of its weights, and is asked for its result's shape.
#include <iostream>
#include <memory>
#include <stdexcept>
#include <vector>

#include <tilewright.h>

namespace {

void check(tw_status status) {
    if (status != TW_OK)
        throw std::runtime_error(tw_last_error());
}

struct Matrix {
    int64_t rows, columns;
    std::vector<float> values;

    tw_tensor tensor() const { return tw_matrix(values.data(), TW_F32, rows, columns); }
};

class Network {
  public:
    Network(const Matrix &up, const Matrix &down) {
        const tw_constant constants[] = { { "up", up.tensor() }, { "down", down.tensor() } };
        tw_options options{};
        options.size = sizeof options;
        options.copy_constants = 1;
        tw_program *compiled;
        check(tw_compile("relu(x @ up.T) @ down.T", constants, 2, &options, &compiled));
        program.reset(compiled);
    }

    Matrix operator()(const Matrix &x) const {
        const tw_tensor in = x.tensor();
        tw_tensor out;
        check(tw_infer(program.get(), &in, 1, &out, 1));
        Matrix y{ out.sizes[0], out.sizes[1], std::vector<float>(out.sizes[0] * out.sizes[1]) };
        out.data = y.values.data();
        check(tw_run(program.get(), &in, 1, &out, 1, nullptr));
        return y;
    }

  private:
    std::unique_ptr<tw_program, decltype(&tw_program_free)> program{ nullptr, tw_program_free };
};

} // namespace

int main() try {
    const Network distance({ 2, 2, { 1, -1, -1, 1 } }, { 1, 2, { 1, 1 } }); // |a - b|
    for (const float value : distance({ 3, 2, { 7, 2, 1, 4, 6, 6 } }).values)
        std::cout << value << '\n';
} catch (const std::exception &error) {
    std::cerr << "mlp: " << error.what() << '\n';
    return 1;
}
