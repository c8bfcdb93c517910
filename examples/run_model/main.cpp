// Loads a model, and runs it on buffers of its own:
//   run_model MODEL [ENGINE [PRECISION [THREADS [TUNING_RECORDS]]]] < input > output
// The input and the output are raw f32 values, in the model's own layout: one item after another, until the input ends.
#include <ridge/networks.h>

#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <vector>

using namespace ridge;

// Loading packs the weights and plans the memory, so do it once.
static Executor load(const std::string& file, const std::string& engine, const std::string& precision, Index threads,
                     const std::string& tuning_records) {
  // For int8 the file must have its scales, as one from 'ridge quantize' has.
  Graph graph = in_precision(load_model(file, {}).graph, parse_precision(precision), {});
  return Executor(lower(optimize(std::move(graph)), find_provider(engine), threads, {.records = tuning_records}));
}

int main(int argc, char** argv) try {
  if (argc < 2) fail("usage: run_model MODEL [ENGINE [PRECISION [THREADS [TUNING_RECORDS]]]] < input > output");
  const auto argument = [&](int i, const char* usual) { return std::string(i < argc ? argv[i] : usual); };
  Executor network =
      load(argv[1], argument(2, "simd"), argument(3, "f32"), std::stoi(argument(4, "1")), argument(5, ""));
  if (network.input_count() != 1) fail("this example is for a model of one input");

  std::vector<float> input(element_count(network.input_shape(0)));
  std::vector<float> output(element_count(network.output_shape(0)));
  // Nothing in this loop allocates.
  while (const std::size_t count = std::fread(input.data(), sizeof(float), input.size(), stdin)) {
    if (count < input.size()) fail("the input ends inside an item of {}", shape_text(network.input_shape(0)));
    network.write_input(0, std::as_bytes(std::span(input)));
    network.run();
    network.read_output(0, std::as_writable_bytes(std::span(output)));
    std::fwrite(output.data(), sizeof(float), output.size(), stdout);
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
