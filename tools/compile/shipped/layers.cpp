#include "layers.h"

#include <hwy/targets.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace ridge::compiled {
namespace {

template <class Element>
std::vector<Element> copy_of(const char* start, Index count) {
  const auto* first = reinterpret_cast<const Element*>(start);
  return {first, first + count};
}

Constant real_constant(Shape shape, const char* start) {
  return Constant(std::move(shape), [start](Index first, std::span<float> values) {
    std::copy_n(reinterpret_cast<const float*>(start) + first, values.size(), values.begin());
  });
}

Parameters stored_parameters(const Problem& problem, const Stored& stored, const char* file) {
  const Shape shape = weight_shape(problem.op, problem.inputs[0]);
  Parameters parameters{real_constant(shape, file + stored.weights), {}, {}};
  if (stored.bias) parameters.bias = real_constant({shape[0]}, file + *stored.bias);
  if (stored.scale_count == 0) return parameters;
  const Quantization quantization{copy_of<float>(file + stored.scales, stored.scale_count),
                                  copy_of<Index>(file + stored.zero_points, stored.scale_count), stored.lowest,
                                  stored.highest};
  const auto* bytes = reinterpret_cast<const std::int8_t*>(file + stored.weights);
  parameters.weights = Constant(shape, [=, depth = element_count(shape) / shape[0]](Index i, std::span<float> values) {
    for (float& value : values) {
      value = quantization.scale(i / depth) * static_cast<float>(bytes[i] - quantization.zero_point(i / depth));
      ++i;
    }
  });
  parameters.quantization = quantization;
  return parameters;
}

Parameters read_parameters(const Layer& layer, const char* file) {
  Parameters parameters = layer.stored ? stored_parameters(layer.problem, *layer.stored, file) : Parameters();
  for (const auto& [input, offset] : layer.packed) {
    const DataType type = logical_type(layer.problem.input_encoding(input).type);
    parameters.constant_inputs[input] = Constant(Tensor::unpack(layer.problem.inputs[input], type, file + offset));
  }
  return parameters;
}

bool fits(const KernelTraits& traits, const Layer& layer) {
  return std::ranges::equal(traits.inputs, layer.inputs, {}, {}, &Place::layout) &&
         traits.packed.size() == layer.packed.size() && traits.output == layer.outputs[0].layout &&
         (traits.strided || !layer.strided) && (!layer.in_place || traits.in_place == layer.in_place);
}

}  // namespace

Network::Network(Index threads, Index tensor_bytes, std::span<const char> constants)
    : threads_(threads), arena_(tensor_bytes + std::ssize(constants) + kReadableSlack) {
  if ((hwy::SupportedTargets() & HWY_TARGETS) == 0) {
    throw std::runtime_error(std::string("this processor lacks ") + hwy::TargetName(HWY_STATIC_TARGET));
  }
  std::ranges::copy(constants, static_cast<char*>(at(tensor_bytes)));
}

void Network::add(const Layer& layer, const char* file) {
  const Parameters parameters = read_parameters(layer, file);
  KernelPtr kernel = layer.prepare({layer.problem, parameters, threads_, layer.arriving, nullptr, layer.algorithm});
  const KernelTraits& traits = kernel->traits();
  if (!fits(traits, layer) || (layer.chain_step > 0 && line_traits_of(*kernel) == nullptr))
    throw std::runtime_error("it was planned for another kind of processor; compile it again here");
  const auto buffer = [&](const Place& place) { return Buffer{at(place.offset), place.pixel_stride}; };
  Binding binding{{}, buffer(layer.outputs[0]), {at(layer.scratch_offset)}, {}};
  for (const Place& input : layer.inputs) binding.inputs.push_back(buffer(input));
  for (const Place& output : std::span(layer.outputs).subspan(1)) binding.more_outputs.push_back(buffer(output));
  // Another vector width may need more scratch memory than was planned.
  if (traits.scratch_bytes > layer.scratch_bytes) {
    binding.scratch.data = more_scratch_.emplace_back(traits.scratch_bytes + kReadableSlack).bytes();
  }
  kernel->bind(std::move(binding));
  prefetching_ = Lookahead::follow(prefetching_, *kernel);
  if (layer.chain_step > 0) links_.push_back({kernel.get(), layer.problem, layer.chain_step});
  if (layer.chain_step == 0) {
    work_.emplace_back([own = kernel.get()] { own->run(); });
  } else if (layer.feeds_next) {
    work_.emplace_back([] {});
  } else {
    work_.emplace_back([chain = &chains_.emplace_back(std::exchange(links_, {}), threads_)] { chain->run(); });
  }
  kernels_.push_back(std::move(kernel));
}

void Network::run(std::size_t first, std::size_t end) {
  const FlushedDenormals flushed;
  for (std::size_t i = first; i < end; ++i) work_[i]();
}

}  // namespace ridge::compiled
