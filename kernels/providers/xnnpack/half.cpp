#include "kernels/providers/xnnpack/half.h"

#include "kernels/core/provider.h"
#include "kernels/providers/xnnpack/status.h"
#include "kernels/providers/xnnpack/threads.h"
#include "support/numeric/elements.h"

namespace ridge::xnnpack {
namespace {

// The error of an f16 accumulator grows with the square root of the number of terms. Past this it nears the tolerance.
constexpr Index kMaxDepth = 2560;

using Operator = std::unique_ptr<xnn_operator, decltype(&xnn_delete_operator)>;

// The operators' signatures change between versions of XNNPACK. If these arguments do not fit, the problem is declined.
template <class Function, class... Arguments>
void call([[maybe_unused]] Function function, [[maybe_unused]] Arguments... arguments) {
  if constexpr (std::is_invocable_v<Function, Arguments...>) {
    check(function(arguments...));
  } else {
    check(xnn_status_unsupported_parameter);
  }
}

template <class Function, class... Arguments>
Operator create(Function function, Arguments... arguments) {
  xnn_operator_t made = nullptr;
  call(function, arguments..., 0U, &made);
  return {made, xnn_delete_operator};
}

std::vector<Half> halves(const std::vector<float>& values) {
  std::vector<Half> rounded(values.size());
  std::ranges::transform(values, rounded.begin(), Half::nearest);
  return rounded;
}

class HalfKernel : public Kernel {
 public:
  explicit HalfKernel(const Request& request) : problem_(request.problem), pool_(pthreadpool_of(request.threads)) {
    constexpr float kUnbounded = Activation::kUnbounded;
    check(xnn_initialize(nullptr));
    const BasicEpilogue epilogue = problem_.basic_epilogue();
    const Activation& given = epilogue.activation;
    if (given.kind > Activation::clamp || !problem_.has_one_encoding()) decline_operator(problem_);
    const Activation none{Activation::clamp, -kUnbounded, kUnbounded};
    const Activation last = given.kind == Activation::clamp ? given : none;
    if (const auto* pool = std::get_if<Pool>(&problem_.op)) {
      add_pooling(*pool, none);
    } else if (std::holds_alternative<Conv>(problem_.op) || std::holds_alternative<Gemm>(problem_.op)) {
      add_convolution(request.parameters, epilogue.residual ? none : last);
    } else {
      decline_operator(problem_);
    }
    if (epilogue.residual) addition_ = create(xnn_create_add_nd_f16, last.a, last.b);
#if defined(__x86_64__)
    traits_.remark = "f32 arithmetic, rounded to f16 at each step";
#else
    traits_.remark = "f16 arithmetic";
#endif
    if (const std::string fewer = remark_on(request.threads); !fewer.empty()) traits_.remark += "; " + fewer;
  }

  void run() override {
    check(xnn_run_operator(main_.get(), pool_));
    if (addition_ != nullptr) check(xnn_run_operator(addition_.get(), pool_));
  }

 private:
  void add_convolution(const Parameters& parameters, const Activation& limits) {
    const auto [conv, input, layout] = as_convolution(problem_);
    const auto& [y, x] = conv.window;
    if (input[1] / conv.groups * y.kernel * x.kernel > kMaxDepth) {
      fail<Unsupported>("XNNPACK accumulates in f16, which is too coarse for over {} products", kMaxDepth);
    }
    input_ = input;
    traits_ = uniform_traits("convolution2d_nhwc_f16", problem_, layout);
    const auto weights = halves(parameters.weights.value().reshaped(conv.weight_shape(input)).channels_last().values());
    main_ = create(xnn_create_convolution2d_nhwc_f16, y.pad_before, x.pad_after, y.pad_after, x.pad_before, y.kernel,
                   x.kernel, y.stride, x.stride, y.dilation, x.dilation, conv.groups, input[1] / conv.groups,
                   conv.channels / conv.groups, input[1], conv.channels, weights.data(),
                   halves(parameters.bias_values()).data(), limits.a, limits.b);
  }

  void add_pooling(const Pool& pool, const Activation& limits) {
    const auto& [y, x] = pool.window;
    input_ = problem_.inputs[0];
    const Index channels = input_[1];
    if (pool.kind == Pool::average) {
      if (!pool.is_global(input_)) decline_operator(problem_);
      traits_ = uniform_traits("global_average_pooling_nwc_f16", problem_, Layout::channels_last);
      main_ = create(xnn_create_global_average_pooling_nwc_f16, channels, channels, channels, limits.a, limits.b);
      return;
    }
    check_pooling(pool, input_);
    traits_ = uniform_traits("max_pooling2d_nhwc_f16", problem_, Layout::channels_last);
    main_ = create(xnn_create_max_pooling2d_nhwc_f16, y.pad_before, x.pad_after, y.pad_after, x.pad_before, y.kernel,
                   x.kernel, y.stride, x.stride, 1, 1, channels, channels, channels, limits.a, limits.b);
  }

  void on_bind() override {
    const ImageShape in(input_);
    const void* input = binding_.inputs[0].data;
    void* output = binding_.output.data;
    const auto* pool = std::get_if<Pool>(&problem_.op);
    if (pool == nullptr) {
      // The rows of a GEMM are one line of pixels.
      const bool rows = traits_.output == Layout::channels_first;
      call(xnn_setup_convolution2d_nhwc_f16, main_.get(), rows ? 1 : in.batch, in.height, rows ? in.batch : in.width,
           input, output, pool_);
    } else if (pool->kind == Pool::max) {
      call(xnn_setup_max_pooling2d_nhwc_f16, main_.get(), in.batch, in.height, in.width, input, output, pool_);
    } else {
      call(xnn_setup_global_average_pooling_nwc_f16, main_.get(), in.batch, in.height * in.width, input, output, pool_);
    }
    if (addition_ == nullptr) return;
    const std::size_t count = element_count(problem_.output);
    call(xnn_setup_add_nd_f16, addition_.get(), 1, &count, 1, &count, output, binding_.inputs[1].data, output, pool_);
  }

  Problem problem_;
  pthreadpool_t pool_;
  Shape input_;
  Operator main_{nullptr, xnn_delete_operator};
  Operator addition_{nullptr, xnn_delete_operator};
};

}  // namespace

KernelPtr prepare_half(const Request& request) { return std::make_unique<HalfKernel>(request); }

}  // namespace ridge::xnnpack
