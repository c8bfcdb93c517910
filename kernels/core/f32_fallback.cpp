#include "kernels/core/f32_fallback.h"

#include "support/numeric/elements.h"
#include "support/system/memory.h"

namespace ridge {
namespace {

class F32FallbackKernel : public Kernel {
 public:
  F32FallbackKernel(const Request& request, const Factory& f32_factory, const Factory& reencoding_factory) {
    const Problem& problem = request.problem;
    const Parameters parameters = is_16_bit(problem.precision)
                                      ? with_rounded_weights(request.parameters, storage_type(problem.precision))
                                      : request.parameters;
    inner_ = f32_factory({problem.at(Precision::f32), parameters, request.threads, request.arriving, request.device,
                          request.algorithm, request.optimisations});
    const KernelTraits& own = inner_->traits();
    traits_ = own;
    traits_.remark = is_16_bit(problem.precision) || problem.macs() > 0 ? kF32Arithmetic : "";
    traits_.weight_bytes = kFloatBytes;
    traits_.in_place.reset();
    traits_.strided = true;
    const auto make_copy = [&](const Shape& shape, Layout layout, const Encoding& from, const Encoding& to) {
      Copy copy{.pixel_stride = layout == Layout::channels_last ? shape[1] : 0};
      if (from != to && !is_integral(from.type) && !is_integral(to.type)) {
        copy.cast = reencoding_factory(
            {make_reencoding(shape, layout, from, to), {}, request.threads, {layout}, request.device});
        copy.offset = round_up(traits_.scratch_bytes, kCacheLine);
        traits_.scratch_bytes = copy.offset + stored_elements(shape, layout) * kFloatBytes;
      }
      traits_.strided = traits_.strided && (copy.cast != nullptr ? copy.cast->traits() : own).strided;
      return copy;
    };
    for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
      inputs_.push_back(make_copy(problem.inputs[i], own.inputs[i],
                                  own.packed.contains(i) ? Encoding() : problem.input_encoding(i), {}));
    }
    for (std::size_t i = 0; i < problem.output_count(); ++i) {
      const Index bytes_before = traits_.scratch_bytes;
      outputs_.push_back(make_copy(problem.output_at(i), own.output, {}, problem.output_encoding(i)));
      if (i == 0 && own.in_place && inputs_[*own.in_place].cast != nullptr) {
        outputs_[0].offset = inputs_[*own.in_place].offset;
        traits_.scratch_bytes = bytes_before;
      }
    }
  }

  void run() override {
    for (const Copy& input : inputs_) input.run();
    inner_->run();
    for (const Copy& output : outputs_) output.run();
  }

  std::vector<const Kernel*> parts() const override {
    std::vector<const Kernel*> all;
    const auto add_casts = [&](const std::vector<Copy>& copies) {
      for (const Copy& copy : copies) {
        if (copy.cast != nullptr) all.push_back(copy.cast.get());
      }
    };
    add_casts(inputs_);
    std::ranges::copy(inner_->parts(), std::back_inserter(all));
    add_casts(outputs_);
    return all;
  }

 private:
  struct Copy {
    KernelPtr cast;  // null for a tensor that is in f32 already, or integral
    Index pixel_stride = 0;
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
    for (std::size_t i = 0; i < inputs_.size(); ++i) {
      if (inputs_[i].cast == nullptr) continue;
      f32_buffers.inputs[i] = place(inputs_[i]);
      inputs_[i].cast->bind({{binding_.inputs[i]}, f32_buffers.inputs[i]});
    }
    for (std::size_t i = 0; i < outputs_.size(); ++i) {
      if (outputs_[i].cast == nullptr) continue;
      f32_buffers.output_at(i) = place(outputs_[i]);
      outputs_[i].cast->bind({{f32_buffers.output_at(i)}, binding_.output_at(i)});
    }
    inner_->bind(f32_buffers);
  }

  KernelPtr inner_;
  std::vector<Copy> inputs_;
  std::vector<Copy> outputs_;
};

}  // namespace

Parameters with_rounded_weights(Parameters parameters, DataType type) {
  if (!parameters.weights) return parameters;
  parameters.weights =
      Constant(parameters.weights->shape(), [real = *parameters.weights, type](Index first, std::span<float> values) {
        real.read(first, values);
        for (float& value : values) {
          value = type == DataType::f16 ? static_cast<float>(Half::nearest(value))
                                        : static_cast<float>(BFloat16::nearest(value));
        }
      });
  return parameters;
}

bool is_reencoding(const Problem& problem) {
  return std::holds_alternative<Convert>(problem.op) && problem.input_encoding(0) != problem.output_encoding();
}

Problem make_reencoding(const Shape& shape, Layout layout, const Encoding& from, const Encoding& to) {
  return make_problem(Convert{layout, layout}, {shape}).with_encodings({from, to});
}

KernelPtr prepare_f32_fallback(const Request& request, const Factory& f32_factory, const Factory& reencoding_factory) {
  return std::make_unique<F32FallbackKernel>(request, f32_factory, reencoding_factory);
}

}  // namespace ridge
