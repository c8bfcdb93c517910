#include "kernels/core/f32_fallback.h"

#include "support/numeric/elements.h"
#include "support/system/memory.h"

namespace ridge {
namespace {

class F32FallbackKernel : public Kernel {
 public:
  F32FallbackKernel(const Request& request, const Factory& f32_factory, const Factory& cast_factory) {
    const Problem& problem = request.problem;
    const Parameters parameters =
        problem.precision == Precision::f16 ? with_half_weights(request.parameters) : request.parameters;
    inner_ = f32_factory({problem.at(Precision::f32), parameters, request.threads, request.arriving, request.device,
                          request.algorithm, request.optimisations});
    const KernelTraits& own = inner_->traits();
    traits_ = own;
    traits_.remark = problem.precision == Precision::f16 || problem.macs() > 0 ? kF32Arithmetic : "";
    traits_.weight_bytes = kFloatBytes;
    traits_.in_place.reset();
    traits_.strided = true;
    const auto add_copy = [&](const Shape& shape, Layout layout, const Encoding& from, const Encoding& to) {
      Copy& copy = copies_.emplace_back();
      if (from != to)
        copy.cast = cast_factory({make_cast(shape, layout, from, to), {}, request.threads, {layout}, request.device});
      traits_.strided = traits_.strided && (copy.cast != nullptr ? copy.cast->traits() : own).strided;
      copy.pixel_stride = layout == Layout::channels_last ? shape[1] : 0;
      copy.bytes = copy.cast != nullptr ? stored_elements(shape, layout) * kFloatBytes : 0;
    };
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      add_copy(problem.inputs[i], own.inputs[i], problem.input_encoding(i), {});
    }
    add_copy(problem.output, own.output, {}, problem.output_encoding());
    for (Copy& copy : copies_) {
      if (&copy == &copies_.back() && own.in_place && copies_[*own.in_place].cast != nullptr) {
        copy.offset = copies_[*own.in_place].offset;
        continue;
      }
      copy.offset = round_up(traits_.scratch_bytes, kCacheLine);
      traits_.scratch_bytes = copy.offset + copy.bytes;
    }
  }

  void run() override {
    for (const Copy& input : std::span(copies_).first(copies_.size() - 1)) input.run();
    inner_->run();
    copies_.back().run();
  }

  std::vector<const Kernel*> parts() const override {
    std::vector<const Kernel*> all;
    for (const Copy& copy : copies_) {
      if (&copy == &copies_.back()) std::ranges::copy(inner_->parts(), std::back_inserter(all));
      if (copy.cast != nullptr) all.push_back(copy.cast.get());
    }
    return all;
  }

 private:
  struct Copy {
    KernelPtr cast;  // null for a tensor that is in f32 already
    Index pixel_stride = 0;
    Index bytes = 0;
    Index offset = 0;

    void run() const {
      if (cast != nullptr) cast->run();
    }
  };

  Buffer place(const Copy& copy) const {
    const Buffer& scratch = binding_.scratch;
    if (scratch.memory != nullptr) return {nullptr, copy.pixel_stride, scratch.memory, scratch.offset + copy.offset};
    return {scratch.as<std::byte>() + copy.offset, copy.pixel_stride};
  }

  void on_bind() override {
    Binding f32_buffers = binding_;
    for (std::size_t i = 0; i < f32_buffers.inputs.size(); ++i) {
      if (copies_[i].cast == nullptr) continue;
      f32_buffers.inputs[i] = place(copies_[i]);
      copies_[i].cast->bind({{binding_.inputs[i]}, f32_buffers.inputs[i]});
    }
    if (const Copy& output = copies_.back(); output.cast != nullptr) {
      f32_buffers.output = place(output);
      output.cast->bind({{f32_buffers.output}, binding_.output});
    }
    inner_->bind(f32_buffers);
  }

  KernelPtr inner_;
  std::vector<Copy> copies_;  // the inputs, then the output
};

}  // namespace

bool is_cast(const Problem& problem) {
  return std::holds_alternative<Convert>(problem.op) && problem.input_encoding(0) != problem.output_encoding();
}

Problem make_cast(const Shape& shape, Layout layout, const Encoding& from, const Encoding& to) {
  return make_problem(Convert{layout, layout}, {shape}).with_encodings({from, to});
}

Parameters with_half_weights(Parameters parameters) {
  if (!parameters.weights) return parameters;
  parameters.weights =
      Constant(parameters.weights->shape(), [real = *parameters.weights](Index first, std::span<float> values) {
        real.read(first, values);
        for (float& value : values) value = static_cast<float>(Half::nearest(value));
      });
  return parameters;
}

KernelPtr prepare_f32_fallback(const Request& request, const Factory& f32_factory, const Factory& cast_factory) {
  return std::make_unique<F32FallbackKernel>(request, f32_factory, cast_factory);
}

}  // namespace ridge
