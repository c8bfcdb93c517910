// f16, bf16 and int8, written out from their definitions. Nothing that rounds or rescales is shared with a fast path.
#include "kernels/providers/reference/encoded.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "kernels/core/integer.h"
#include "support/system/memory.h"

namespace ridge::reference {
namespace {

// The stored integer for a real value. A NaN becomes the lowest.
float nearest_integer(float value, float scale, Index zero, Index lowest, Index highest) {
  const float stored = std::nearbyint(value / scale) + static_cast<float>(zero);
  return std::fmin(std::fmax(stored, static_cast<float>(lowest)), static_cast<float>(highest));
}

float nearest_integer(float value, const Encoding& encoding) {
  return nearest_integer(value, encoding.scale, encoding.zero, encoding.lowest, encoding.highest);
}

float steps_from_zero(const Encoding& encoding, const Buffer& buffer, Index position) {
  return static_cast<float>(buffer.as<std::int8_t>()[position] - encoding.zero);
}

float load(const Encoding& encoding, const Buffer& buffer, Index position) {
  if (!encoding.is_quantized()) return encoding.decode(buffer.data, position);
  return steps_from_zero(encoding, buffer, position) * encoding.scale;
}

void store(float value, const Encoding& encoding, const Buffer& buffer, Index position) {
  if (encoding.is_quantized()) {
    buffer.as<std::int8_t>()[position] = static_cast<std::int8_t>(nearest_integer(value, encoding));
  } else {
    encoding.encode(nearest_in(encoding.type, value), buffer.data, position);
  }
}

KernelPtr prepare_reencoding(const Request& request) {
  const Problem& problem = request.problem;
  const Layout layout = std::get<Convert>(problem.op).from;
  return make_kernel(uniform_traits("loops", problem, layout), [problem, layout](const Binding& buffers) {
    const Encoding from = problem.input_encoding(0);
    const Encoding to = problem.output_encoding();
    for (Index i = 0, count = stored_elements(problem.output, layout); i < count; ++i) {
      store(load(from, buffers.inputs[0], i), to, buffers.output, i);
    }
  });
}

// The f32 fallback, for any operator. The f32 copies of the real tensors follow the inner kernel's scratch memory.
class FallbackKernel : public Kernel {
 public:
  FallbackKernel(const Request& request, const Factory& f32_factory) : problem_(request.problem) {
    Parameters parameters = request.parameters;
    if (parameters.weights && is_16_bit(problem_.precision)) {
      Tensor weights{parameters.weights->shape(), parameters.weights->values()};
      for (float& weight : weights.values) weight = nearest_in(storage_type(problem_.precision), weight);
      parameters.weights = Constant(std::move(weights));
    }
    inner_ = f32_factory({problem_.at(Precision::f32), parameters, request.threads, request.arriving});
    traits_ = inner_->traits();
    traits_.remark = is_16_bit(problem_.precision) || problem_.macs() > 0 ? kF32Arithmetic : "";
    traits_.weight_bytes = kFloatBytes;
    const auto add_copy = [&](std::vector<Copy>& copies, std::size_t index, const Encoding& encoding, Index count) {
      if (is_integral(encoding.type)) return;
      copies.push_back({index, encoding, traits_.scratch_bytes / kFloatBytes, count});
      traits_.scratch_bytes += count * kFloatBytes;
    };
    for (std::size_t i = 0; i < problem_.inputs.size(); ++i) {
      add_copy(inputs_, i, problem_.input_encoding(i), stored_elements(problem_.inputs[i], traits_.inputs[i]));
    }
    for (std::size_t i = 0; i < problem_.output_count(); ++i) {
      add_copy(outputs_, i, problem_.output_encoding(i), stored_elements(problem_.output_at(i), traits_.output));
    }
  }

  void run() override {
    for (const Copy& copy : inputs_) {
      for (Index i = 0; i < copy.count; ++i) place(copy)[i] = load(copy.encoding, binding_.inputs[copy.index], i);
    }
    inner_->run();
    for (const Copy& copy : outputs_) {
      for (Index i = 0; i < copy.count; ++i) store(place(copy)[i], copy.encoding, binding_.output_at(copy.index), i);
    }
  }

 private:
  struct Copy {
    std::size_t index;  // among the inputs, or the outputs
    Encoding encoding;
    Index start;
    Index count;
  };

  float* place(const Copy& copy) const { return binding_.scratch.floats() + copy.start; }

  void on_bind() override {
    Binding buffers = binding_;
    for (const Copy& copy : inputs_) buffers.inputs[copy.index].data = place(copy);
    for (const Copy& copy : outputs_) buffers.output_at(copy.index).data = place(copy);
    inner_->bind(buffers);
  }

  Problem problem_;
  KernelPtr inner_;
  std::vector<Copy> inputs_;
  std::vector<Copy> outputs_;
};

// The output of an integer kernel. Results are in steps of the output's scale, which is 1 for an f32 output.
class IntegerOutput {
 public:
  explicit IntegerOutput(const Problem& problem) : encoding_(problem.output_encoding()) {
    const Activation& activation = problem.basic_epilogue().activation;
    if (activation.kind == Activation::clamp) limits_ = {activation.a, activation.b};
    if (!encoding_.is_quantized()) return;
    for (float& limit : limits_) limit = nearest_integer(limit, encoding_);
  }

  float in_steps(double real) const { return static_cast<float>(real / encoding_.scale); }
  float zero() const { return static_cast<float>(encoding_.zero); }

  void finish(float result, const Buffer& output, Index position) const {
    store(std::clamp(result, limits_[0], limits_[1]), {encoding_.type}, output, position);
  }

 private:
  Encoding encoding_;
  std::array<float, 2> limits_ = {-HUGE_VALF, HUGE_VALF};
};

KernelPtr prepare_addition(const Request& request) {
  const Problem& problem = request.problem;
  const IntegerOutput output(problem);
  const Encoding x = problem.input_encoding(0);
  const Encoding y = problem.input_encoding(1);
  const float offset = output.zero() - output.in_steps(double{x.scale} * x.zero + double{y.scale} * y.zero);
  return make_kernel(uniform_traits("integer loops", problem, Layout::channels_first), [=](const Binding& buffers) {
    const auto term = [&](int input, float scale, Index i) {
      return static_cast<float>(buffers.inputs[input].as<std::int8_t>()[i]) * output.in_steps(scale);
    };
    for (Index i = 0, count = element_count(problem.output); i < count; ++i) {
      output.finish(term(0, x.scale, i) + term(1, y.scale, i) + offset, buffers.output, i);
    }
  });
}

// The weights as they are stored, less their zero points.
Parameters in_steps(const Parameters& parameters) {
  if (!parameters.weights) return {};
  const Quantization& steps = parameters.quantization.value();
  Tensor weights{parameters.weights->shape(), parameters.weights->values()};
  const Index depth = std::ssize(weights.values) / weights.shape[0];
  for (Index channel = 0; channel < weights.shape[0]; ++channel) {
    const float scale = steps.scale(channel);
    const Index zero = steps.zero_point(channel);
    for (float& weight : std::span(weights.values).subspan(channel * depth, depth)) {
      weight = nearest_integer(weight, scale, zero, steps.lowest, steps.highest) - static_cast<float>(zero);
    }
  }
  return {Constant(std::move(weights))};
}

// The f32 kernels accumulate in double, so on whole numbers they are exact integer kernels that cannot overflow.
class SumKernel : public Kernel {
 public:
  SumKernel(const Request& request, const Factory& f32_factory)
      : problem_(request.problem),
        output_(problem_),
        steps_(element_count(problem_.inputs[0])),
        accumulators_(element_count(problem_.output)) {
    traits_ = uniform_traits("integer loops", problem_, Layout::channels_first);
    const Parameters& parameters = request.parameters;
    summing_ = f32_factory({make_problem(problem_.op, problem_.inputs), in_steps(parameters), request.threads});
    summing_->bind({{{steps_.data()}}, {accumulators_.data()}});
    // An average is treated as one channel whose weights are 1.
    for (const float bias : parameters.weights ? parameters.bias_values() : std::vector{0.0F}) {
      const double weight_scale = parameters.weights ? parameters.quantization.value().scale(std::ssize(channels_)) : 1;
      channels_.push_back(
          {output_.in_steps(problem_.input_encoding(0).scale * weight_scale), output_.in_steps(bias) + output_.zero()});
    }
  }

  void run() override {
    const Encoding input = problem_.input_encoding(0);
    for (Index i = 0; i < std::ssize(steps_); ++i) steps_[i] = steps_from_zero(input, binding_.inputs[0], i);
    summing_->run();
    const Index plane = std::holds_alternative<Conv>(problem_.op) ? problem_.output[2] * problem_.output[3] : 1;
    for (Index i = 0; i < std::ssize(accumulators_); ++i) {
      const Channel& channel = channels_[i / plane % std::ssize(channels_)];
      output_.finish(accumulators_[i] * channel.multiplier + channel.offset, binding_.output, i);
    }
  }

 private:
  struct Channel {
    float multiplier;
    float offset;
  };

  Problem problem_;
  IntegerOutput output_;
  std::vector<Channel> channels_;
  std::vector<float> steps_;
  std::vector<float> accumulators_;
  KernelPtr summing_;
};

}  // namespace

float nearest_in(DataType type, float value) {
  if (!is_16_bit(precision_of(type)) || value == 0 || !std::isfinite(value)) return value;
  const int significant_bits = type == DataType::f16 ? 11 : 8;
  const int largest_exponent = type == DataType::f16 ? 15 : 127;
  const int last_place = std::max(std::ilogb(value), 1 - largest_exponent) + 1 - significant_bits;
  const double rounded = std::ldexp(std::nearbyint(std::ldexp(double{value}, -last_place)), last_place);
  return std::abs(rounded) >= std::ldexp(2.0, largest_exponent) ? std::copysign(HUGE_VALF, value)
                                                                : static_cast<float>(rounded);
}

KernelPtr prepare_encoded(const Request& request, const Factory& f32_factory) {
  if (is_reencoding(request.problem)) return prepare_reencoding(request);
  if (!is_integer(request.problem, request.parameters)) return std::make_unique<FallbackKernel>(request, f32_factory);
  if (std::holds_alternative<Binary>(request.problem.op)) return prepare_addition(request);
  return std::make_unique<SumKernel>(request, f32_factory);
}

}  // namespace ridge::reference
