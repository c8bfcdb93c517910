#include "kernels/validation/standalone_kernel.h"

#include <algorithm>

#include "kernels/providers/reference/movement.h"
#include "kernels/providers/reference/provider.h"
#include "support/error.h"

namespace ridge {
namespace {

// In f32, f16 and bf16 it is a NaN, so that a kernel which reads a guard or skips an output also fails its check.
constexpr std::byte kGuard{0xff};

bool all_guards(std::span<const std::byte> bytes) { return std::ranges::count(bytes, kGuard) == std::ssize(bytes); }

}  // namespace

KernelPtr prepare_case(const Provider& provider, const KernelCase& work, const Runtime& runtime, Layout arriving) {
  Request request{work.problem,   work.parameters,   runtime.threads,      {},
                  runtime.device, runtime.algorithm, runtime.optimisations};
  for (const Shape& shape : work.problem.inputs)
    request.arriving.push_back(shape.size() == 4 ? arriving : Layout::channels_first);
  return provider.prepare(request);
}

StandaloneKernel::Guarded::Guarded(const Shape& tensor_shape, Layout tensor_layout, const Encoding& stored_as,
                                   Index pixel_gap, Index guard_elements)
    : shape(tensor_shape),
      layout(tensor_layout),
      encoding(stored_as),
      pixel_stride(layout == Layout::channels_last ? shape[1] + pixel_gap : 0),
      elements(pixel_stride > 0 ? ImageShape(shape).pixels() * pixel_stride : stored_elements(shape, layout)),
      guards(guard_elements),
      memory((elements + 2 * guards) * encoding.bytes()) {
  std::ranges::fill(bytes(), kGuard);
}

Buffer StandaloneKernel::Guarded::for_kernel() const {
  return mirror != nullptr ? Buffer{nullptr, pixel_stride, mirror.get(), guards * encoding.bytes()} : on_host();
}

void StandaloneKernel::Guarded::store(const Tensor& tensor) const {
  std::vector<std::byte> dense(element_count(shape) * encoding.bytes());
  if (is_integral(encoding.type)) {
    tensor.as(encoding.type).pack(dense.data());
  } else {
    for (Index i = 0; i < std::ssize(tensor.values); ++i) encoding.encode(tensor.values[i], dense.data(), i);
  }
  reference::convert(shape, encoding.bytes(), Layout::channels_first, {dense.data()}, layout, on_host());
}

Tensor StandaloneKernel::Guarded::load(const Encoding& stored_as) const {
  std::vector<std::byte> dense(element_count(shape) * stored_as.bytes());
  reference::convert(shape, stored_as.bytes(), layout, on_host(), Layout::channels_first, {dense.data()});
  if (is_integral(stored_as.type)) return Tensor::unpack(shape, stored_as.type, dense.data());
  Tensor tensor{shape, std::vector<float>(element_count(shape))};
  for (Index i = 0; i < std::ssize(tensor.values); ++i) tensor.values[i] = stored_as.decode(dense.data(), i);
  return tensor;
}

bool StandaloneKernel::Guarded::guards_intact() const {
  const auto intact = [&, size = encoding.bytes()](Index first, Index count) {
    return all_guards(bytes().subspan((guards + first) * size, count * size));
  };
  for (Index pixel = 0; pixel_stride > 0 && pixel < elements; pixel += pixel_stride) {
    if (!intact(pixel + shape[1], pixel_stride - shape[1])) return false;
  }
  return intact(-guards, guards) && intact(elements, guards);
}

StandaloneKernel::StandaloneKernel(const Provider& provider, const KernelCase& work, const Runtime& runtime,
                                   const Placement& placement)
    : runtime_(runtime), kernel_(prepare_case(provider, work, runtime, placement.arriving)), problem_(work.problem) {
  const Problem& problem = work.problem;
  const KernelTraits& traits = kernel_->traits();
  const Index gap = traits.strided ? placement.pixel_gap : 0;
  for (std::size_t i = 0; i < work.inputs.size(); ++i) {
    buffers_.emplace_back(problem.inputs[i], traits.inputs[i], problem.input_encoding(i), gap, placement.guards);
    if (!traits.packed.contains(i)) buffers_.back().store(work.inputs[i]);
  }
  const Shape scratch = {std::max(divide_up(traits.scratch_bytes, kFloatBytes), Index{1})};
  buffers_.emplace_back(scratch, Layout::channels_first, Encoding(), 0, placement.guards);
  if (placement.in_place && traits.in_place) outputs_.push_back(*traits.in_place);
  for (std::size_t i = outputs_.size(); i < problem.output_count(); ++i) {
    outputs_.push_back(buffers_.size());
    // Its gap is unlike the inputs', so that a mix-up shows.
    buffers_.emplace_back(problem.output_at(i), traits.output, problem.output_encoding(i), 2 * gap, placement.guards);
  }
  if (traits.state_bytes > 0) {
    const Shape state = {divide_up(traits.state_bytes, kFloatBytes)};
    buffers_.emplace_back(state, Layout::channels_first, Encoding(), 0, placement.guards);
    buffers_.back().store({state, std::vector<float>(state[0])});
    binding_.state = buffers_.back().for_kernel();
  }
  for (Guarded& buffer : buffers_) {
    if (traits.device == nullptr) continue;
    buffer.mirror = traits.device->allocate(std::ssize(buffer.bytes()));
    buffer.mirror->upload(0, buffer.bytes());
    runtime.finish();
  }
  for (std::size_t i = 0; i < work.inputs.size(); ++i) binding_.inputs.push_back(buffers_[i].for_kernel());
  binding_.scratch = buffers_[work.inputs.size()].for_kernel();
  binding_.more_outputs.resize(problem.more_outputs.size());
  for (std::size_t i = 0; i < outputs_.size(); ++i) binding_.output_at(i) = buffers_[outputs_[i]].for_kernel();
  kernel_->bind(binding_);
}

Tensor StandaloneKernel::run_guarded(Kernel& twin) const {
  const FlushedDenormals flushed;
  twin.run();
  for (const Guarded& buffer : buffers_) {
    if (buffer.mirror != nullptr) buffer.mirror->download(0, buffer.bytes());
  }
  runtime_.finish();
  if (!std::ranges::all_of(buffers_, &Guarded::guards_intact)) {
    fail<std::runtime_error>("the kernel wrote outside its buffers");
  }
  return output(0);
}

Tensor StandaloneKernel::output(std::size_t index) const {
  return buffers_[outputs_.at(index)].load(problem_.output_encoding(index));
}

std::vector<Tensor> reference_outputs(const KernelCase& work, Index threads) {
  const Provider provider = reference::provider();
  const Runtime runtime(provider, threads);
  const StandaloneKernel kernel(provider, work, runtime);
  std::vector<Tensor> outputs;
  outputs.push_back(kernel.run_guarded());
  while (outputs.size() < work.problem.output_count()) outputs.push_back(kernel.output(outputs.size()));
  return outputs;
}

Tensor reference_output(const KernelCase& work, Index threads) {
  return std::move(reference_outputs(work, threads)[0]);
}

}  // namespace ridge
