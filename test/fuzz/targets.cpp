// libFuzzer's targets. The program's name picks one: fuzz-FORMAT, fuzz-npy, fuzz-descriptors or fuzz-program_cache.
// Bad input must give an InputError. Any other exception, like any report of a sanitizer, is a finding.
#include <unistd.h>

#include <cstdlib>

#include "graphs/passes/optimize.h"
#include "kernels/core/descriptor.h"
#include "kernels/providers/opencl/program_cache.h"
#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/error.h"
#include "support/io/npy.h"

namespace {

using namespace ridge;

// An input is a model's structure, and after this mark any weights.
constexpr std::string_view kWeightsMark = "\n--weights--\n";
// Past this many values a model is valid but slow, which tells a fuzzer nothing.
constexpr Index kMaxValuesRead = 1 << 18;

std::string target;
Path folder;

Path store(const std::string& name, std::string_view bytes) {
  write_file(folder / name, bytes);
  return folder / name;
}

void read_constants(const Graph& graph) {
  for (const Value& value : graph.values) {
    if (value.constant) value.constant->tensor();
  }
}

bool is_small(const Graph& graph) {
  Index values = graph.weight_count();
  for (const Value& value : graph.values) values += element_count(value.shape);
  return values <= kMaxValuesRead && graph.macs() <= 16 * kMaxValuesRead;
}

void read_model(std::string_view bytes) {
  for (const Format& format : formats()) format.recognises(bytes.substr(0, kHeadBytes));
  ModelOptions options{.sizes = {.image_if_open = {{32, 32}}}, .format = target};
  const std::size_t mark = bytes.find(kWeightsMark);
  std::filesystem::remove(folder / "w.dat");
  if (mark != std::string_view::npos) {
    // An NNEF graph finds its tensors by their labels, so this one is "w".
    const Path weights = store("w.dat", bytes.substr(mark + kWeightsMark.size()));
    if (target != "nnef") options.weights = weights;
  }
  const Graph graph = load_model(store("model", bytes.substr(0, mark)), options).graph;
  if (is_small(graph)) read_constants(optimize(graph));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" int LLVMFuzzerInitialize(int* /*argc*/, char*** argv) {
  const std::string name = Path(**argv).filename();
  target = name.substr(name.find('-') + 1);
  folder = std::filesystem::temp_directory_path() / fmt::format("ridge-fuzz-{}", getpid());
  std::filesystem::create_directory(folder);
  std::atexit([] { std::filesystem::remove_all(folder); });
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const char* data, std::size_t size) {
  const std::string_view bytes(data, size);
  try {
    if (target == "npy") {
      read_npy(store("array.npy", bytes));
    } else if (target == "descriptors") {
      read_descriptors(store("shapes", bytes));
    } else if (target == "program_cache") {
      opencl::read_program_cache(store("programs", bytes));
    } else {
      read_model(bytes);
    }
  } catch (const InputError&) {
  }
  return 0;
}
// NOLINTEND(readability-identifier-naming)
