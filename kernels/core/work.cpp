#include "kernels/core/work.h"

#include "kernels/core/loops.h"

namespace ridge {
namespace {

const Window* window_of(const Op& op) {
  if (const auto* conv = std::get_if<Conv>(&op)) return &conv->window;
  const auto* pool = std::get_if<Pool>(&op);
  return pool != nullptr ? &pool->window : nullptr;
}

Index count_operations(const Problem& problem) {
  Index operations = problem.operations();
  if (operations == 0) return element_count(problem.output);
  const Window* window = window_of(problem.op);
  for (std::size_t axis = 0; window != nullptr && axis < 2; ++axis) {
    const Slide& slide = (*window)[axis];
    const Index outputs = problem.output[2 + axis];
    Index taps = 0;
    for (Index i = 0; i < outputs; ++i) taps += slide.taps_within(i, {0, problem.inputs[0][2 + axis]}).size();
    operations = operations / (outputs * slide.kernel) * taps;
  }
  return operations;
}

// The elements of the first input that are read.
Index count_read(const Problem& problem) {
  const Shape& input = problem.inputs[0];
  const Index outputs = element_count(problem.output);
  if (const Window* window = window_of(problem.op)) {
    const auto along = [&](int axis) {
      return std::min(input[2 + axis], problem.output[2 + axis] * (*window)[axis].kernel);
    };
    return input[0] * input[1] * along(0) * along(1);
  }
  const bool picks = moves_values(problem.op) || std::holds_alternative<Resize>(problem.op);
  return picks ? std::min(element_count(input), outputs) : element_count(input);
}

}  // namespace

Work executed_work(const Problem& problem, const KernelTraits& traits) {
  // An output that may take over an input's memory need bring no more of it into the cache.
  Index bytes = traits.in_place ? 0 : element_count(problem.output) * problem.output_encoding().bytes();
  for (std::size_t i = 1; i < problem.output_count(); ++i) {
    bytes += element_count(problem.output_at(i)) * problem.output_encoding(i).bytes();
  }
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (traits.packed.contains(i)) continue;
    bytes += (i == 0 ? count_read(problem) : element_count(problem.inputs[i])) * problem.input_encoding(i).bytes();
  }
  const Shape weights = weight_shape(problem.op, problem.inputs[0]);
  const Index weight_size = traits.weight_bytes.value_or(stored_size(storage_type(problem.precision)));
  if (traits.transformed) return {2 * traits.transformed->macs, bytes, traits.transformed->weights * weight_size};
  const Index count = weights.empty() ? 0 : element_count(weights);
  return {count_operations(problem), bytes,
          is_in_blocks(problem.precision) ? stored_size(storage_type(problem.precision), count) : count * weight_size};
}

Work executed_work(const Problem& problem, const KernelTraits& traits, Range positions) {
  const Index rows = problem.output[0];
  const Index used = std::min(rows, positions.size());
  if (const auto* attention = std::get_if<CachedAttention>(&problem.op)) {
    return {2 * attention->macs_at(positions), used * (problem.inputs[0][1] + problem.output[1]) * Index{sizeof(float)},
            attention->cache_bytes(positions.end)};
  }
  if (std::holds_alternative<LastToken>(problem.op))
    return {problem.output[1], 2 * problem.output[1] * Index{sizeof(float)}, 0};
  const Work whole = executed_work(problem, traits);
  return {whole.operations / rows * used, whole.tensor_bytes / rows * used, whole.weight_bytes};
}

}  // namespace ridge
