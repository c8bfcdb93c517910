#include "kernels/reference/encoded.h"

#include <algorithm>
#include <cmath>

#include "kernels/integer.h"

namespace ridge::reference {
namespace {

KernelPtr prepare_cast(const Request& request) {
  const Problem& problem = request.problem;
  const Layout layout = std::get<Convert>(problem.op).from;
  return make_kernel(uniform_traits("loops", problem, layout), [problem, layout](const Binding& buffers) {
    const Encoding from = problem.input_encoding(0);
    const Encoding to = problem.output_encoding();
    for (Index i = 0, count = stored_elements(problem.output, layout); i < count; ++i) {
      to.encode(from.decode(buffers.inputs[0].data, i), buffers.output.data, i);
    }
  });
}

void finish(const Requantization& rule, float result, const Encoding& encoding, const Buffer& output, Index position) {
  const Encoding whole_steps{encoding.precision};
  whole_steps.encode(std::clamp(result, rule.low, rule.high), output.data, position);
}

KernelPtr prepare_addition(const Request& request) {
  const Problem& problem = request.problem;
  const Requantization rule(problem, {});
  return make_kernel(uniform_traits("integer loops", problem, Layout::planar), [=](const Binding& buffers) {
    const auto term = [&](int input, Index i) {
      return static_cast<float>(buffers.inputs[input].as<std::int8_t>()[i]) * rule.multipliers[input];
    };
    for (Index i = 0, count = element_count(problem.output); i < count; ++i) {
      finish(rule, term(0, i) + term(1, i) + rule.offsets[0], problem.output_encoding(), buffers.output, i);
    }
  });
}

Parameters in_steps(const Parameters& parameters) {
  if (!parameters.weights) return {};
  std::vector<std::int16_t> steps(parameters.weights->size());
  read_weight_steps(parameters, 0, steps);
  return {Constant(Tensor{parameters.weights->shape(), {steps.begin(), steps.end()}})};
}

// The f32 kernels sum in double, so on whole numbers they are exact integer kernels that cannot overflow.
class SumKernel : public Kernel {
 public:
  SumKernel(const Request& request, const Factory& wide)
      : problem_(request.problem),
        rule_(problem_, request.parameters),
        steps_(element_count(problem_.inputs[0])),
        sums_(element_count(problem_.output)) {
    traits_ = uniform_traits("integer loops", problem_, Layout::planar);
    summing_ = wide({make_problem(problem_.op, problem_.inputs), in_steps(request.parameters), request.threads});
    summing_->bind({{{steps_.data()}}, {sums_.data()}});
  }

  void run() override {
    const Encoding centred{Precision::int8, 1, problem_.input_encoding(0).zero};
    for (Index i = 0; i < std::ssize(steps_); ++i) steps_[i] = centred.decode(binding_.inputs[0].data, i);
    summing_->run();
    const Index plane = std::holds_alternative<Conv>(problem_.op) ? problem_.output[2] * problem_.output[3] : 1;
    const Encoding output = problem_.output_encoding();
    for (Index i = 0; i < std::ssize(sums_); ++i) {
      const Index channel = i / plane % std::ssize(rule_.offsets);
      finish(rule_, sums_[i] * rule_.multipliers[channel] + rule_.offsets[channel], output, binding_.output, i);
    }
  }

 private:
  Problem problem_;
  Requantization rule_;
  std::vector<float> steps_;
  std::vector<float> sums_;
  KernelPtr summing_;
};

}  // namespace

KernelPtr prepare_encoded(const Request& request, const Factory& wide) {
  if (is_cast(request.problem)) return prepare_cast(request);
  if (!is_integer(request.problem, request.parameters)) return prepare_widened(request, wide, prepare_cast);
  if (std::holds_alternative<Binary>(request.problem.op)) return prepare_addition(request);
  return std::make_unique<SumKernel>(request, wide);
}

}  // namespace ridge::reference
