#include "bench/validation/reference_cache.h"

#include <xxhash.h>

#include <algorithm>

#include "graphs/ir/inspection.h"
#include "models/data/seeded_inputs.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/files.h"
#include "support/io/hash.h"
#include "support/io/input_guard.h"
#include "support/io/npy.h"
#include "support/system/memory.h"

namespace ridge {
namespace {

// Change it whenever the same graph would get other reference outputs.
constexpr std::string_view kCacheFolder = "reference-v1";

// 24 bits, which a float holds exactly.
float checksum(std::span<const float> values) {
  return static_cast<float>(XXH3_64bits(values.data(), values.size_bytes()) >> 40);
}

// An entry is one array: all the outputs end to end, then their checksum. A damaged one is a miss.
std::optional<std::vector<Tensor>> read_entry(const Path& path, const std::vector<Tensor>& like) {
  std::vector<float> stored;
  try {
    const UpdateInPlace cache;
    stored = read_npy(path).values;
  } catch (const InputError&) {
    return std::nullopt;
  }
  std::span<const float> rest = std::span(stored).first(stored.size() - 1);
  if (checksum(rest) != stored.back()) return std::nullopt;
  std::vector<Tensor> outputs;
  for (const Tensor& output : like) {
    const Index count = element_count(output.shape);
    if (count > std::ssize(rest)) return std::nullopt;
    Tensor values{output.shape, {rest.begin(), rest.begin() + count}};
    outputs.push_back(is_integral(output.type) ? values.as(output.type) : std::move(values));
    rest = rest.subspan(count);
  }
  return outputs;
}

bool is_exact_in_f32(const Tensor& tensor) {
  return !is_integral(tensor.type) || tensor.as(DataType::f32).as(tensor.type).integers == tensor.integers;
}

void write_entry(const Path& path, const std::vector<Tensor>& outputs) {
  std::vector<float> all;
  for (const Tensor& output : outputs) all.insert(all.end(), output.values.begin(), output.values.end());
  all.push_back(checksum(all));
  try {
    std::error_code reported_by_the_write;
    std::filesystem::create_directories(path.parent_path(), reported_by_the_write);
    write_npy(path, {{std::ssize(all)}, all});
  } catch (const InputError& error) {
    warn(fmt::format("the reference outputs are not cached: {}", error.what()));
  }
}

std::string entry_name(const Graph& graph, const std::vector<Tensor>* inputs) {
  std::string name = fingerprint(graph);
  if (inputs == nullptr) return name += seeding_revision(graph);
  for (const Tensor& input : *inputs) {
    std::string bytes(stored_size(input.type, std::ssize(input.values)), '\0');
    input.pack(bytes.data());
    name = hash_text(bytes += name);
  }
  return name;
}

}  // namespace

std::vector<Tensor> cached_outputs(const Graph& graph, const std::vector<Tensor>* inputs,
                                   const std::vector<Tensor>& like,
                                   const std::function<std::vector<Tensor>()>& compute) {
  const Path entry = cache_directory() / kCacheFolder / (entry_name(graph, inputs) + ".npy");
  if (std::optional<std::vector<Tensor>> cached = read_entry(entry, like)) return *cached;
  std::vector<Tensor> outputs = compute();
  release_free_memory();
  if (std::ranges::all_of(outputs, is_exact_in_f32)) write_entry(entry, outputs);
  return outputs;
}

}  // namespace ridge
