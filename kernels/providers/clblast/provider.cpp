#include "kernels/providers/clblast/provider.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "kernels/providers/clblast/algorithms.h"
#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"
#include "kernels/providers/opencl/provider.h"
#include "support/cli/console.h"
#include "support/clock.h"
#include "support/error.h"
#include "support/system/memory.h"

namespace ridge::clblast {
namespace {

using opencl::Memory;
using opencl::Session;

// A problem as a convolution that CLBlast can do. CLBlast pads both ends of an axis alike, so where that would give
// other outputs, the input is padded beforehand.
struct ConvSetup {
  explicit ConvSetup(const Request& request) : equivalent(as_convolution(request.problem)), pad{Shape(4), Shape(4)} {
    for (const int axis : {0, 1}) {
      Slide& slide = equivalent.conv.window[axis];
      Index& size = equivalent.input[2 + axis];
      const Index outputs = slide.output_size(size);
      const Index reach = size + 2 * slide.pad_before - slide.span();
      if (reach < 0 || reach / slide.stride + 1 != outputs) {
        const Index shared = std::min(slide.pad_before, slide.pad_after);
        pad.before[2 + axis] = slide.pad_before - shared;
        pad.after[2 + axis] = slide.pad_after - shared;
        size += pad.before[2 + axis] + pad.after[2 + axis];
        slide.pad_before = shared;
      }
      slide.pad_after = slide.pad_before;
    }
    const bool is_conv = std::holds_alternative<Conv>(request.problem.op);
    const bool one_pixel = equivalent.input[2] * equivalent.input[3] == 1;
    by_rows =
        !pads() && equivalent.conv.window == Window{} && (one_pixel || request.arriving[0] == Layout::channels_last);
    layout = by_rows && is_conv ? Layout::channels_last : Layout::channels_first;
  }

  bool pads() const { return pad.before != Shape(4) || pad.after != Shape(4); }

  EquivalentConv equivalent;  // after `pad`
  Pad pad;
  bool by_rows;   // whether the algorithms see channels-last images
  Layout layout;  // that of the problem's own tensors
};

// Uploads in pieces, so that the host holds no second copy of the weights, unless they are transposed.
std::unique_ptr<Memory> upload(Session& session, const Constant& values) {
  std::unique_ptr<Memory> memory = session.make_memory(values.size() * kFloatBytes);
  std::vector<float> block(1 << 18);
  for (Index first = 0; first < values.size(); first += std::ssize(block)) {
    const std::span<float> piece = std::span(block).first(std::min(std::ssize(block), values.size() - first));
    values.read(first, piece);
    memory->write(first * kFloatBytes, std::as_bytes(piece));
  }
  return memory;
}

// The best of a few runs, after one that may compile.
double time_algorithm(Session& session, const Algorithm& algorithm, const Operands& operands) {
  constexpr double kEnoughSeconds = 0.005;
  algorithm.enqueue(operands);
  session.finish();
  double shortest = HUGE_VAL;
  const Stopwatch total;
  for (int runs = 0; runs < 5 && total.seconds() < kEnoughSeconds; ++runs) {
    const Stopwatch one;
    algorithm.enqueue(operands);
    session.finish();
    shortest = std::min(shortest, one.seconds());
  }
  return shortest;
}

// Which algorithm is fastest depends on the device, its tuning and the shape, so each is timed, on buffers of its own.
Algorithm choose_algorithm(const Request& request, const ConvSetup& setup) {
  Session& session = opencl::session_of(request);
  const EquivalentConv& equivalent = setup.equivalent;
  std::vector<Algorithm> algorithms = list_algorithms(session, equivalent.conv, equivalent.input,
                                                      setup.by_rows ? Layout::channels_last : Layout::channels_first);
  std::erase_if(algorithms, [&](const Algorithm& algorithm) {
    return algorithm.scratch_floats * kFloatBytes > session.info().max_buffer_bytes;
  });
  if (const auto asked = std::ranges::find(algorithms, request.algorithm, &Algorithm::name);
      asked != algorithms.end()) {
    return *asked;
  }

  static std::map<std::pair<const Session*, std::string>, std::string> winners;
  const std::string key =
      fmt::format("{} {} {}", equivalent.conv.attributes(), shape_text(equivalent.input), setup.by_rows);
  std::string& winner = winners[{&session, key}];
  if (winner.empty()) {
    const Subtask timing("timing CLBlast's algorithms for " + request.problem.text());
    const auto filled = [&](Index floats) {
      return upload(session, Constant::filled({std::max(floats, Index{1})}, 1));
    };
    const auto input = filled(element_count(equivalent.input));
    const auto output = filled(element_count(request.problem.output));
    const auto weights = filled(request.parameters.weights->size());
    const auto scratch = filled(std::ranges::max(algorithms, {}, &Algorithm::scratch_floats).scratch_floats);
    const Operands operands{{input->handle(), 0}, {output->handle(), 0}, {scratch->handle(), 0}, weights->handle()};
    std::vector<double> seconds(algorithms.size());
    std::ranges::transform(algorithms, seconds.begin(),
                           [&](const Algorithm& algorithm) { return time_algorithm(session, algorithm, operands); });
    winner = algorithms[std::ranges::min_element(seconds) - seconds.begin()].name;
  }
  return *std::ranges::find(algorithms, winner, &Algorithm::name);
}

// Gives the library the results of its tuners, once for each session, if the user has any. Returns the remark on that.
std::string apply_tuning(const Session& session) {
  constexpr const char* kVariable = "RIDGE_CLBLAST_TUNING";
  const char* folder = std::getenv(kVariable);
  if (folder == nullptr || *folder == 0) return "";
  static std::map<const Session*, std::vector<std::string>> tuned_kernels;
  if (!tuned_kernels.contains(&session)) {
    tuned_kernels[&session] = within(kVariable, [&] { return use_tuner_results(session, folder); });
  }
  const std::vector<std::string>& kernels = tuned_kernels[&session];
  return kernels.empty() ? "not tuned for this device" : fmt::format("tuned {}", fmt::join(kernels, " "));
}

class GemmKernel : public Kernel {
 public:
  GemmKernel(const Request& request, const opencl::KernelVariant& variant, const ConvSetup& setup, std::string remark)
      : session_(opencl::session_of(request)),
        epilogue_(request, variant, setup.layout),
        algorithm_(choose_algorithm(request, setup)) {
    const Constant& weights = *request.parameters.weights;
    weights_ = upload(session_, algorithm_.transposed_weights ? weights.transposed() : weights);
    if (setup.pads()) {
      const Problem padding = make_problem(setup.pad, {request.problem.inputs[0]});
      padder_ =
          opencl::prepare_movement({padding, {}, request.threads, {Layout::channels_first}, request.device}, variant);
      padded_bytes_ = round_up(element_count(padding.output) * kFloatBytes, kCacheLine);
    }
    traits_ = uniform_traits(algorithm_.name, request.problem, setup.layout);
    traits_.scratch_bytes = padded_bytes_ + algorithm_.scratch_floats * kFloatBytes;
    traits_.remark = std::move(remark);
    traits_.device = request.device;
  }

  void run() override {
    if (padder_ != nullptr) padder_->run();
    session_.enqueue_by([&] { algorithm_.enqueue(operands_); });
    for (const opencl::Launch& launch : finishers_) launch.enqueue();
  }

 private:
  void on_bind() override {
    const auto operand = [](const Buffer& buffer) {
      return Operand{opencl::handle_of(buffer), opencl::offset_of(buffer)};
    };
    operands_ = {
        .input = operand(binding_.inputs[0]), .output = operand(binding_.output), .weights = weights_->handle()};
    if (padder_ != nullptr) {
      padder_->bind({{binding_.inputs[0]}, binding_.scratch});
      operands_.input = operand(binding_.scratch);
    }
    if (algorithm_.scratch_floats > 0) {
      operands_.scratch = operand(binding_.scratch);
      operands_.scratch.offset += padded_bytes_ / kFloatBytes;
    }
    finishers_ = epilogue_.bind(binding_);
  }

  Session& session_;
  opencl::EpilogueStage epilogue_;
  Algorithm algorithm_;
  std::unique_ptr<Memory> weights_;
  KernelPtr padder_;
  Index padded_bytes_ = 0;
  Operands operands_{};
  opencl::Launches finishers_;
};

KernelPtr prepare(const Request& request) {
  const Problem& problem = request.problem;
  const auto* conv = std::get_if<Conv>(&problem.op);
  if (conv == nullptr && !std::holds_alternative<Gemm>(problem.op)) decline_operator(problem);
  if (conv != nullptr && conv->groups > 1 && conv->groups == problem.inputs[0][1]) {
    fail<Unsupported>("CLBlast has no depthwise convolution");
  }
  const ConvSetup setup(request);
  const std::string remark = apply_tuning(opencl::session_of(request));
  return opencl::prepare_within_limits(request, [&](const opencl::KernelVariant& variant) {
    return std::make_unique<GemmKernel>(request, variant, setup, remark);
  });
}

}  // namespace

Provider provider() {
  Provider row = opencl::provider();
  row.fallback = std::exchange(row.name, "clblast");
  row.version = library_version();
  row.factory = prepare;
  row.precisions = {Precision::f32};
  row.has_integers = false;
  row.fuses = nullptr;
  row.algorithms = {opencl::kCpuVariant, opencl::kGpuVariant, kIm2col, kConvgemm};
  row.list_variants = nullptr;  // it times its own algorithms
  return row;
}

}  // namespace ridge::clblast
