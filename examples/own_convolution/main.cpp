// A 1x1 convolution of one's own, which Ridge checks, times beside the libraries, and uses in networks:
//   own_convolution kernels --provider=own,onednn --shapes=ic64ih56oc64kh1
//   own_convolution networks --engine=own,onednn --model=mobilenet_v2
#include <ridge/benchmarks.h>

#include <algorithm>

using namespace ridge;

static KernelPtr prepare(const Request& request) {
  const Problem& problem = request.problem;
  const auto* conv = std::get_if<Conv>(&problem.op);
  if (conv == nullptr || conv->window != Window{} || conv->groups != 1 || !problem.epilogue.empty()) {
    decline_operator(problem);  // in a network, simd then does the layer or its activation
  }
  const Index inputs = problem.inputs[0][1];
  const Index outputs = conv->channels;
  const Index pixels = element_count(problem.output) / outputs;
  // Packing is outside the clock. These become [inputs, outputs].
  const std::vector<float> weights = request.parameters.weights.value().transposed().values();
  const std::vector<float> bias = request.parameters.bias_values();

  const auto run = [=, &threads = request.threads](const Binding& buffers) {
    threads.for_ranges(pixels, inputs * outputs, [&](Range own) {
      for (Index pixel = own.begin; pixel < own.end; ++pixel) {
        const float* in = buffers.inputs[0].floats() + pixel * inputs;
        float* out = buffers.output.floats() + pixel * outputs;
        std::ranges::copy(bias, out);
        for (Index i = 0; i < inputs; ++i) {
          for (Index o = 0; o < outputs; ++o) out[o] += in[i] * weights[i * outputs + o];
        }
      }
    });
  };
  return make_kernel(uniform_traits("plain_loops", problem, Layout::channels_last), run);
}

int main(int argc, char** argv) {
  add_provider({.name = "own", .version = "1", .factory = prepare});
  const std::string_view program = argc > 1 ? argv[1] : "";
  if (program == "kernels") return kernels_main(argc - 1, argv + 1);
  if (program == "networks") return networks_main(argc - 1, argv + 1);
  return networks_main(argc, argv);  // Ridge starts this program again as its workers
}
