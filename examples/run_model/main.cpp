// Loads a model, and runs it on buffers of its own:
//   run_model MODEL [ENGINE [PRECISION [THREADS [TUNING_RECORDS]]]] < input > output
// Each run reads the raw elements of every input in turn, and writes those of every output. They have the model's own
// layout, and real numbers are f32. It runs until the input ends.
#include <ridge/networks.h>

#include <cstdio>
#include <exception>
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

  std::vector<std::vector<std::byte>> inputs(network.input_count());
  std::vector<std::vector<std::byte>> outputs(network.output_count());
  for (std::size_t i = 0; i < inputs.size(); ++i)
    inputs[i].resize(stored_size(network.input_type(i), element_count(network.input_shape(i))));
  for (std::size_t i = 0; i < outputs.size(); ++i)
    outputs[i].resize(stored_size(network.output_type(i), element_count(network.output_shape(i))));

  // Nothing in this loop allocates.
  while (!inputs.empty() && std::ungetc(std::getc(stdin), stdin) != EOF) {
    for (std::size_t i = 0; i < inputs.size(); ++i) {
      if (std::fread(inputs[i].data(), inputs[i].size(), 1, stdin) != 1)
        fail("the input ends inside a tensor of {}", shape_text(network.input_shape(i)));
      network.write_input(i, inputs[i]);
    }
    network.run();
    for (std::size_t i = 0; i < outputs.size(); ++i) {
      network.read_output(i, outputs[i]);
      std::fwrite(outputs[i].data(), 1, outputs[i].size(), stdout);
    }
  }
  return 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "error: %s\n", error.what());
  return 2;
}
