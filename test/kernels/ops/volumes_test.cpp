#include <algorithm>
#include <array>
#include <numeric>

#include "graphs/execution/lowering.h"
#include "graphs/passes/optimize.h"
#include "kernels/validation/tolerance.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/random.h"
#include "test/kernels/ops/patterned.h"

namespace ridge::onnx_text {
namespace {

using VolumeWindow = std::array<Slide, 3>;

// Calls visit(position, tap, source) for each tap of each position of `sliding` that lies in `read`. All are flat
// numbers within one channel.
void for_volume_taps(const VolumeWindow& window, const Shape& sliding, const Shape& read,
                     const std::function<void(Index, Index, Index)>& visit) {
  const std::function<void(int, Index, Index, Index)> descend = [&](int axis, Index position, Index tap, Index source) {
    if (axis == 3) return visit(position, tap, source);
    const Slide& slide = window[axis];
    for (Index i = 0; i < sliding[2 + axis] * slide.kernel; ++i) {
      const Index at = slide.source(i / slide.kernel, i % slide.kernel);
      if (at < 0 || at >= read[2 + axis]) continue;
      descend(axis + 1, position * sliding[2 + axis] + i / slide.kernel, tap * slide.kernel + i % slide.kernel,
              source * read[2 + axis] + at);
    }
  };
  descend(0, 0, 0, 0);
}

class Volumes : public testing::Test {
 protected:
  static Index voxels(const Shape& shape) { return shape[2] * shape[3] * shape[4]; }

  void choose_shapes(bool pooling) {
    groups_ = random_.pick<Index>({1, 1, 2, 3});
    x_ = seeded_tensor({random_.between(1, 2), groups_ * random_.between(1, 2), random_.between(1, 5),
                        random_.between(1, 3), random_.between(1, 3)},
                       1);
    const bool is_pointwise = random_.one_in(5);
    for (int axis = 0; axis < 3; ++axis) {
      window_[axis] = axis > 0 && is_pointwise ? Slide() : random_.slide(x_.shape[2 + axis], pooling);
    }
  }

  void expect_output(const Op& op, const Parameters& parameters, const std::vector<float>& expected) const {
    SCOPED_TRACE(fmt::format("{} on {}", op_attributes(op), shape_text(x_.shape)));
    const Graph graph = graph_of(x_.shape, [&](Builder& b, ValueId x) { return b.add(op, {x}, parameters); });
    for (const char* provider : {"reference", "simd"}) {
      EXPECT_LE(relative_error(evaluate_on(provider, optimize(graph), {x_})[0].values, expected), kKernelTolerance)
          << provider;
    }
  }

  void check_convolution(const Op& op) const {
    const bool transposed = std::holds_alternative<Deconv3d>(op);
    const Shape& input = x_.shape;
    const Shape output = output_shape(op, {&input, 1});
    const Tensor weights = seeded_tensor(weight_shape(op, input), 2);
    const Tensor bias = seeded_tensor({output[1]}, 3);
    const Index group_size = weights.shape[1];
    std::vector<float> expected(element_count(output));
    for (Index i = 0; i < std::ssize(expected); ++i) expected[i] = bias.values[i / voxels(output) % output[1]];
    const auto add_tap = [&](Index position, Index tap, Index source) {
      for (Index i = 0; i < output[0] * output[1] * group_size; ++i) {
        const Index plane = i / group_size;
        const Index from = plane / (output[1] / groups_) * group_size + i % group_size;
        expected[plane * voxels(output) + (transposed ? source : position)] +=
            x_.values[from * voxels(input) + (transposed ? position : source)] *
            weights.values[i % (output[1] * group_size) * voxels(weights.shape) + tap];
      }
    };
    for_volume_taps(window_, transposed ? input : output, transposed ? output : input, add_tap);
    expect_output(op, {Constant(weights), Constant(bias)}, expected);
  }

  RandomGenerator random_{1};
  Index groups_ = 1;
  Tensor x_;
  VolumeWindow window_;
};

TEST_F(Volumes, ConvolutionMatchesPlainLoops) {
  for (int i = 0; i < 40; ++i) {
    choose_shapes(false);
    check_convolution(Conv3d{{groups_ * random_.between(1, 2), {window_[1], window_[2]}, groups_}, window_[0]});
  }
}

TEST_F(Volumes, TransposedConvolutionMatchesPlainLoops) {
  for (int i = 0; i < 30; ++i) {
    choose_shapes(false);
    for (Slide& slide : window_) {  // so that an output is left
      slide.pad_before = std::min(slide.pad_before, slide.span() - 1);
      slide.pad_after = std::min(slide.pad_after, slide.span() - 1 - slide.pad_before);
    }
    const Deconv plane{groups_ * random_.between(1, 2), {window_[1], window_[2]}, groups_, {0, random_.between(0, 1)}};
    check_convolution(Deconv3d{plane, window_[0], random_.between(0, 2)});
  }
}

TEST_F(Volumes, PoolingMatchesPlainLoops) {
  for (int i = 0; i < 40; ++i) {
    choose_shapes(true);
    const Pool plane{random_.pick({Pool::max, Pool::average}), {window_[1], window_[2]}, random_.one_in(2)};
    const Pool3d op{plane, window_[0]};
    const Shape output = op.output_shape({&x_.shape, 1});
    std::vector<std::vector<float>> windows(element_count(output));
    for_volume_taps(window_, output, x_.shape, [&](Index position, Index /*tap*/, Index source) {
      for (Index channel = 0; channel < output[0] * output[1]; ++channel) {
        windows[channel * voxels(output) + position].push_back(x_.values[channel * voxels(x_.shape) + source]);
      }
    });
    const Index taps = window_[0].kernel * window_[1].kernel * window_[2].kernel;
    std::vector<float> expected(windows.size());
    std::ranges::transform(windows, expected.begin(), [&](const std::vector<float>& values) {
      const auto divisor = static_cast<float>(plane.count_padding ? taps : std::ssize(values));
      return plane.kind == Pool::max ? std::ranges::max(values) : std::reduce(values.begin(), values.end()) / divisor;
    });
    expect_output(op, {}, expected);
  }
}

TEST_F(Volumes, ConvolutionIsOneOnPlanesWithItsOwnMacs) {
  const Slide same{3, 1, 1, 1, 1};
  const Graph graph = graph_of({2, 4, 5, 6, 7}, [&](Builder& b, ValueId x) {
    return b.add(Conv3d{{8, {same, same}}, same}, {x}, {Constant::seeded({8, 4, 3, 3, 3}, 1, 1)});
  });
  EXPECT_EQ(graph.macs(), 8 * 4 * 27 * 5 * 6 * 7);
  const Plan plan = lower(optimize(graph), find_provider("simd"), 1);
  EXPECT_THAT(operators_of(plan), ElementsAre("transpose", "pad", "slice", "slice", "slice", "conv", "transpose"));
  EXPECT_EQ(plan.steps.size(), 7U);  // and so no layout is converted
}

// The expected values are ONNX Runtime's.
class OnnxVolumes : public Onnx {
 protected:
  Tensor output(const Shape& input, const std::string& body) const {
    return evaluate_on("simd", optimize(load(input, body, 19).graph), {patterned('x', input)})[0];
  }
};

TEST_F(OnnxVolumes, Convolutions) {
  const std::string conv =
      node("Conv", {"x", "w", "b"}, "y", attribute("auto_pad", "s: 'SAME_LOWER'") + ints("strides", {2, 2, 1}));
  EXPECT_THAT(output({1, 1, 4, 3, 2}, stored_pattern('w', {1, 1, 3, 2, 2}) + stored_pattern('b', {1}) + conv).values,
              near({-0.257812F, 0.152344F, -0.003906F, 0.019531F, -0.082031F, -0.917969F, -0.113281F, -0.261719F}));
  const std::string transposed =
      node("ConvTranspose", {"x", "w"}, "y",
           ints("strides", {2, 1, 1}) + ints("pads", {1, 0, 0, 1, 1, 0}) + ints("output_padding", {1, 0, 0}));
  EXPECT_THAT(output({1, 1, 2, 1, 2}, stored_pattern('w', {1, 1, 3, 2, 1}) + transposed).values,
              near({-0.164062F, 0.027344F, -0.171875F, 0.210938F, 0.218750F, -0.218750F, -0.062500F, 0.062500F}));
}

TEST_F(OnnxVolumes, Poolings) {
  const std::string average =
      node("AveragePool", {"x"}, "y",
           ints("kernel_shape", {3, 2, 2}) + ints("strides", {2, 2, 1}) + ints("pads", {1, 0, 0, 1, 0, 0}) +
               attribute("ceil_mode", "i: 1") + attribute("count_include_pad", "i: 1"));
  EXPECT_THAT(output({1, 1, 4, 3, 2}, average).values,
              near({-0.015625F, 0.020833F, 0.020833F, -0.104167F, -0.054688F, 0.062500F}));
  const std::string norm = node("LpPool", {"x"}, "y", ints("kernel_shape", {2, 3, 2}) + ints("strides", {2, 1, 1}));
  EXPECT_THAT(output({1, 1, 4, 3, 2}, norm).values, near({1.365021F, 1.493475F}));
  EXPECT_THAT(output_shape({1, 1, 4, 3, 2}, average, 3), ElementsAre(3, 1, 3, 2, 1));
}

TEST_F(OnnxVolumes, MaxPoolGivesThePositionsOfItsMaxima) {
  const auto positions = [&](const char* order) {
    const std::string window = ints("kernel_shape", {2, 2, 2}) + ints("strides", {2, 2, 1}) +
                               ints("dilations", {2, 1, 1}) + ints("pads", {1, 0, 0, 1, 1, 0});
    const std::string pool = node("MaxPool", {"x"}, "m", "output: 'y' " + window + attribute("storage_order", order));
    return output({1, 2, 4, 3, 2}, pool).integers;
  };
  EXPECT_THAT(positions("i: 0"), ElementsAre(9, 11, 9, 22, 32, 35, 32, 35));
  EXPECT_THAT(positions("i: 1"), ElementsAre(17, 21, 17, 11, 29, 45, 29, 45));
}

}  // namespace
}  // namespace ridge::onnx_text
