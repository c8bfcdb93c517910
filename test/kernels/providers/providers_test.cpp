#include <hwy/targets.h>

#include <numeric>

#include "kernels/core/descriptor.h"
#include "kernels/providers/registry.h"
#include "kernels/providers/simd/gemm/tile.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "support/error.h"
#include "test/helpers/acceptance.h"
#include "test/helpers/device.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

// Every provider runs the same cases, on one thread and on several, and with each of its algorithms. simd runs them on
// each instruction set, and its algorithms are tested in variants_test.cpp.
struct ProviderSetup {
  std::string provider;
  std::int64_t target;  // Highway's; 0 for the best
  Index threads;
  std::string algorithm;
};

std::vector<ProviderSetup> provider_setups() {
  std::vector<ProviderSetup> all;
  for (const std::string& name : available_providers()) {
    // Thread counts alternate between algorithms, to keep the run short.
    auto algorithms = name == "simd" ? std::vector<std::string>() : find_provider(name).algorithms;
    if (name == "opencl") algorithms = {"cpu_form", "gpu_form", "winograd4"};  // opencl_test.cpp has the rest
    for (std::size_t i = 0; i < algorithms.size(); ++i) all.push_back({name, 0, i % 2 == 0 ? 3 : 1, algorithms[i]});
    if (!algorithms.empty()) continue;
    const auto targets = name == "simd" ? hwy::SupportedAndGeneratedTargets() : std::vector<std::int64_t>{0};
    for (const std::int64_t target : targets) {
      if (name != "reference") all.push_back({name, target, 1});
      all.push_back({name, target, 3});
    }
  }
  return all;
}

class Providers : public testing::TestWithParam<ProviderSetup> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam().target); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  // The provider may decline only what must_accept allows. One on a device then falls back to another on that device.
  Tensor run(const KernelCase& work, const Placement& placement = {}) const {
    try {
      return StandaloneKernel(provider_, work, runtime_, placement).run_guarded();
    } catch (const Unsupported& reason) {
      EXPECT_FALSE(must_accept(provider_, work, placement.arriving)) << "declined: " << reason.what();
      if (!provider_.has_device() || !find_provider(provider_.fallback).has_device()) throw;
      return StandaloneKernel(find_provider(provider_.fallback), work, runtime_, placement).run_guarded();
    }
  }

  // Returns false if the provider declines.
  bool try_case(const KernelCase& work) {
    const Problem& problem = work.problem;
    const Placement placement{
        random_.pick({Layout::channels_first, Layout::channels_last, Layout::channels_last, Layout::blocked8}),
        random_.pick<Index>({0, 0, 5}), random_.one_in(2)};
    SCOPED_TRACE(fmt::format("{} on {} to {}, {}, gap {}, in place {}", problem.text(), shape_text(problem.inputs[0]),
                             shape_text(problem.output), layout_name(placement.arriving), placement.pixel_gap,
                             placement.in_place));
    try {
      EXPECT_LE(relative_error(run(work, placement).values, reference_output(work).values), kKernelTolerance);
      return true;
    } catch (const Unsupported& reason) {
      EXPECT_TRUE(provider_.name != "simd" && !provider_.has_device()) << reason.what();
      return false;
    }
  }

  bool try_problem(const Problem& problem) { return try_case(seeded_case(problem, !random_.one_in(4))); }

  // Every provider has convolution and GEMM with a residual and a clamp.
  void check_conv_or_gemm(const Op& op, const Shape& input) {
    BasicEpilogue epilogue{random_.one_in(3), random_.activation()};
    if (try_problem(make_problem(op, {input}, epilogue.list()))) return;
    const auto* conv = std::get_if<Conv>(&op);
    const bool padded_pointwise =
        conv != nullptr && conv->window[0].kernel * conv->window[1].kernel == 1 && conv->window != Window{};
    if (padded_pointwise && provider_.name == "acl") return;  // the library refuses it
    EXPECT_GT(epilogue.activation.kind, Activation::clamp);
    epilogue.activation = Activation::relu();
    EXPECT_TRUE(try_problem(make_problem(op, {input}, epilogue.list()))) << op_attributes(op);
  }

  Shape random_image(Index channels) {
    return {random_.pick<Index>({1, 1, 2, 3}), channels, random_.between(1, 14), random_.between(1, 19)};
  }

  Window random_window(const Shape& input, bool pooling) {
    const Slide across = random_.slide(input[3], pooling);
    const bool square = random_.one_in(2) && input[2] >= input[3];
    return {square ? across : random_.slide(input[2], pooling), across};
  }

  const Provider& provider_ = find_provider(GetParam().provider);
  Runtime runtime_{provider_, GetParam().threads, {GetParam().algorithm, device_under_test()}};
  // --gtest_random_seed=N tries other cases.
  RandomGenerator random_{static_cast<std::uint64_t>(GetParam().threads + 4 * GTEST_FLAG_GET(random_seed))};
};

TEST_P(Providers, GemmAroundTheTilesEdges) {
  const Index lanes = simd::vector_lanes();
  for (const Index rows : {1, 2, 3, 4, 5, 6, 7, 13}) {
    for (const Index vectors : {1, 2, 3, 5}) {
      for (const Index off : {-1, 0, 1}) {
        check_conv_or_gemm(Gemm{std::max(vectors * lanes + off, Index{1})},
                           {rows, random_.pick<Index>({1, 3, 4, 9, 37, 259})});
      }
    }
  }
  check_conv_or_gemm(Gemm{9}, {2, 3, 4, 5});
}

TEST_P(Providers, ShapesLargerThanTheCacheBlocks) {
  for (const char* text :
       {"m1n70k2500", "m9n131k1025", "m211n37k2100", "m1100n20k300", "m3n1100k40", "ic130ih9oc50kh3ph1",
        "ic1ih40oc3kh35ph2", "ic16ih72oc8kh3ph1", "g2ic260ih5oc40kh3ph1", "g64ic64ih5iw70oc64kh3kw3sw2ph1pw1"}) {
    const Problem problem = parse_descriptor(text).item;
    check_conv_or_gemm(problem.op, problem.inputs[0]);
  }
}

TEST_P(Providers, ConvolutionOnRandomShapes) {
  for (int i = 0; i < 150; ++i) {
    const Index groups = random_.pick<Index>({1, 1, 1, 2, 3});
    const Shape input = random_image(groups * random_.pick<Index>({1, 2, 3, 8, 11}));
    check_conv_or_gemm(Conv{groups * random_.pick<Index>({1, 7, 8, 16, 20, 33}), random_window(input, false), groups},
                       input);
  }
}

TEST_P(Providers, DepthwiseOnRandomShapes) {
  for (int i = 0; i < 150; ++i) {
    const Shape input = random_image(random_.pick<Index>({1, 2, 7, 8, 9, 16, 17, 31, 32, 40}));
    const Index kernel = random_.pick<Index>({3, 3, 5, 7});
    const Window window =
        random_.one_in(2) ? square_window(kernel, random_.between(1, 2), kernel / 2) : random_window(input, false);
    check_conv_or_gemm(Conv{input[1] * random_.pick<Index>({1, 1, 1, 1, 8}), window, input[1]}, input);
  }
}

TEST_P(Providers, PoolingOnRandomShapes) {
  for (int i = 0; i < 150; ++i) {
    const Shape input = random_image(random_.pick<Index>({1, 7, 8, 9, 32, 33, 70}));
    const Pool::Kind kind = random_.pick({Pool::max, Pool::average});
    const Window window = random_window(input, true);
    try_problem(
        make_problem(Pool{kind, window, random_.one_in(2), {0, random_.between(0, window[1].pad_after)}}, {input}));
    // Every provider has the usual kinds, and global pooling.
    EXPECT_TRUE(try_problem(make_problem(Pool{kind, square_window(random_.between(2, 3), 2, 1)}, {input})));
    const bool global = try_problem(make_problem(Pool{kind, {Slide{input[2]}, Slide{input[3]}}}, {input}));
    EXPECT_TRUE(global || input[2] * input[3] == 1);
  }
}

TEST_P(Providers, ElementwiseLrnSoftmaxAndResize) {
  for (int i = 0; i < 60; ++i) {
    const Shape image = random_image(random_.pick<Index>({1, 3, 8, 16, 21, 64}));
    const auto broadcast = [&](Shape shape) {
      for (Index& extent : shape) extent = random_.one_in(4) ? 1 : extent;
      return shape;
    };
    const auto kind = static_cast<Binary::Kind>(random_.between(Binary::add, Binary::prelu));
    try_problem(make_problem(Binary{kind}, {broadcast(image), broadcast(image)},
                             BasicEpilogue{false, random_.activation()}.list()));
    try_problem(make_problem(Binary{kind}, {image, image}));
    try_problem(make_problem(random_.one_in(8) ? Activation{Activation::exp} : random_.activation(), {image}));
    try_problem(
        make_problem(Lrn{random_.pick<Index>({1, 3, 5, 5}), 2, random_.pick({0.75F, 0.75F, 0.6F}), 1.5F}, {image}));
    try_problem(make_problem(Softmax{random_.between(0, 3)}, {image}));
    const Resize resize{random_.pick({Resize::nearest, Resize::linear}),
                        {Resize::half_pixel(image[2], random_.between(1, 20)), Resize::align_corners(image[3], 7)}};
    try_problem(make_problem(resize, {image}));
  }
}

TEST_P(Providers, ActivationsOfLargeValues) {
  for (const Activation::Kind kind : {Activation::sigmoid, Activation::swish, Activation::tanh}) {
    try_case({make_problem(Activation{kind}, {{8}}), {}, {{{8}, {-1e4, -200, -90, -20, 20, 90, 200, 1e4}}}});
  }
  try_case({make_problem(Softmax{0}, {{5}}), {}, {{{5}, {-1e30F, -500, -499, -600, -1e4}}}});
}

TEST_P(Providers, UnaryFunctionsOverTheirRanges) {
  for (int kind = Unary::abs; kind <= Unary::cos; ++kind) {
    for (const float range : {1e-3F, 1.0F, 6.0F, 200.0F}) {
      const Unary unary{static_cast<Unary::Kind>(kind), random_.pick({3.0F, -2.0F, 0.7F})};
      KernelCase work = seeded_case(make_problem(unary, {random_image(random_.pick<Index>({1, 21}))}), false);
      const bool positive = kind == Unary::sqrt || kind == Unary::log || (kind == Unary::power && unary.a == 0.7F);
      for (float& value : work.inputs[0].values) value = range * (positive ? std::abs(value) : value);
      try_case(work);
    }
  }
  for (const Unary::Kind kind : {Unary::round, Unary::sign, Unary::power}) {
    try_case({make_problem(Unary{kind, 3}, {{5}}), {}, {{{5}, {0, 0.5, 1.5, -2.5, 3}}}});
  }
}

TEST_P(Providers, ReductionsAndMatMul) {
  for (int i = 0; i < 60; ++i) {
    const Shape image = random_image(random_.pick<Index>({1, 3, 16, 37}));
    const Index begin = random_.between(0, 3);
    const auto kind = static_cast<Reduce::Kind>(random_.between(Reduce::sum, Reduce::product));
    KernelCase work = seeded_case(make_problem(Reduce{kind, {begin, random_.between(begin + 1, 4)}}, {image}), false);
    for (float& value : work.inputs[0].values) value = 1 + value / 50;
    try_case(work);
    if (image[3] > 1) try_problem(make_problem(Normalize{begin}, {image}));
    const Index depth = random_.pick<Index>({1, 7, 64, 1100});
    try_problem(make_problem(MatMul(), {{image[0], 2, image[2], depth}, {image[0], 2, depth, random_.between(1, 70)}}));
  }
}

TEST_P(Providers, MatMulOfTransposedAndBroadcastOperands) {
  for (int i = 0; i < 24; ++i) {
    const MatMul op{i % 2 == 1, i / 2 % 2 == 1, true};
    const Index depth = random_.pick<Index>({1, 7, 64, 300});
    Shape left = {random_.pick<Index>({1, 2}), random_.pick<Index>({1, 3}), random_.pick<Index>({1, 5, 61}), depth};
    Shape right = {random_.pick<Index>({1, 2}), random_.pick<Index>({1, 3}), depth, random_.between(1, 70)};
    if (op.transposes_left) std::swap(left[2], left[3]);
    if (op.transposes_right) std::swap(right[2], right[3]);
    try_problem(make_problem(op, {left, right}));
  }
}

TEST_P(Providers, AttentionInEveryForm) {
  for (int i = 0; i < 36; ++i) {
    const Index key_heads = random_.between(1, 2);
    Attention op{key_heads * random_.between(1, 2), key_heads, random_.pick({1.0F, 0.3F, 9.0F}), random_.one_in(3)};
    const Index batch = random_.between(1, 2);
    const Index queries = i % 12 == 5 ? 170 : random_.pick<Index>({1, 7, 16, 25, 53});
    const Index keys = random_.pick<Index>({1, 6, 23, 150});
    const Index features = random_.pick<Index>({1, 5, 16});
    const std::vector<Shape> by_head = {{batch, op.heads, queries, features},
                                        {batch, key_heads, keys, features},
                                        {batch, key_heads, keys, random_.pick<Index>({2, 15, 16})}};
    std::vector<Shape> inputs = by_head;
    for (Shape& shape : inputs) {
      if (i % 3 == 0) continue;
      const Index row = shape[1] * shape[3] + (i % 3 == 2 ? 3 : 0);
      if (i % 3 == 2) op.views.push_back({shape, {shape[2] * row, shape[3], row, 1}, 2});
      shape = {batch, shape[2], row};
    }
    op.puts_tokens_first = i % 6 == 2;
    const auto whole_or_one = [&](Index size) { return random_.one_in(2) ? size : 1; };
    const bool masked = !random_.one_in(3);
    if (masked) inputs.push_back({whole_or_one(batch), whole_or_one(op.heads), whole_or_one(queries), keys});
    op.zeroes_masked_rows = masked && random_.one_in(2);
    KernelCase work = seeded_case(make_problem(op, inputs), false);
    if (masked) {
      // Without the guard only the lowest float hides keys, and a row of those gives the plain mean of the values.
      const float hidden = op.zeroes_masked_rows ? -HUGE_VALF : std::numeric_limits<float>::lowest();
      std::vector<float>& mask = work.inputs[3].values;
      std::ranges::replace_if(
          mask, [](float value) { return value < -0.5F; }, hidden);
      if (std::ssize(mask) > keys) std::fill_n(mask.begin(), keys, hidden);
    }
    try_case(work);
  }
}

TEST_P(Providers, LayerAndRmsNorms) {
  for (const Index length : {2, 7, 32, 45, 4200}) {
    const Shape lines = {2, 5, length};
    const Shape line = {1, 1, length};
    KernelCase work = seeded_case(make_problem(LayerNorm{2}, {lines, line, line}), false);
    for (float& value : work.inputs[0].values) value += length > 2 ? 30 : 0;
    try_case(work);
    try_problem(make_problem(LayerNorm{1}, {lines, {1, 5, length}}));
    try_problem(make_problem(RmsNorm{2}, {lines, line}));
  }
}

TEST_P(Providers, GroupNorms) {
  if (provider_.has_device()) return;  // a device decomposes them
  for (int i = 0; i < 24; ++i) {
    const Index groups = random_.pick<Index>({1, 3, 8});
    Shape image = random_image(groups * random_.pick<Index>({1, 2, 7}));
    image[2] += 2;
    std::vector<Shape> inputs = {image};
    inputs.resize(1 + i % 3, {1, image[1], 1, 1});
    KernelCase work = seeded_case(make_problem(GroupNorm{groups}, inputs), false);
    for (float& value : work.inputs[0].values) value += 10;
    try_case(work);
  }
}

TEST_P(Providers, Movement) {
  for (int i = 0; i < 60; ++i) {
    const Index groups = random_.between(2, 4);
    const Shape image = random_image(random_.one_in(4) ? groups : groups * random_.pick<Index>({4, 9, 20}));
    const Index axis = random_.between(0, 3);
    Shape other = image;
    other[axis] = random_.pick<Index>({1, 3, 8});
    Shape order(4);
    std::iota(order.begin(), order.end(), 0);
    for (int place = 0; place < 3; ++place) std::swap(order[place], order[random_.between(place, 3)]);
    const Index step = random_.pick<Index>({1, 2, -1});
    try_problem(make_problem(Shuffle{groups}, {image}));
    if (image[1] % 2 == 0) try_problem(make_problem(Shuffle{image[1] / 2}, {image}));
    try_problem(make_problem(DepthToSpace{{image[1] % 2 == 0 && groups == 3 ? 2 : 1, groups}}, {image}));
    const Constant indices = Constant::indices({0, image[axis] - 1, image[axis] / 2, 0, 0, 0});
    try_case({make_problem(Gather{axis}, {image, indices.shape()}),
              {.constant_inputs = {{Gather::kIndexInput, indices}}},
              {seeded_tensor(image, 1), indices.tensor()}});
    try_problem(make_problem(Gather{axis}, {image, {7}}));
    try_problem(make_problem(Concat{axis}, {image, other, image}));
    try_problem(make_problem(Slice{axis, step > 0 ? 0 : image[axis] - 1, divide_up(image[axis], 2), step}, {image}));
    try_problem(make_problem(Pad{{0, random_.between(0, 2), 1, 0}, {0, 0, random_.between(0, 2), 2}, 0.5F}, {image}));
    try_problem(make_problem(Transpose{order}, {image}));
    try_problem(make_problem(Transpose{{2, 0, 4, 1, 3}}, {{2, image[1], 1, image[2], image[3]}}));
    try_problem(make_problem(Convert{Layout::channels_first, Layout::channels_last}, {image}));
    try_problem(make_problem(Convert{Layout::channels_last, Layout::channels_first}, {image}));
  }
}

// Subnormal weights are slow only where they are not flushed, and there these huge inputs would show them.
TEST_P(Providers, FlushDenormalsOnEveryThread) {
  for (const char* text : {"ic32ih40oc32kh3ph1", "g32ic32ih64oc32kh3ph1", "m96n128k128"}) {
    KernelCase work = seeded_case(parse_descriptor(text).item, false);
    work.parameters.weights = Constant::filled(work.parameters.weights.value().shape(), 1e-40F);
    std::ranges::fill(work.inputs[0].values, 1e30F);
    const std::vector<float> output = run(work).values;
    EXPECT_EQ(std::ranges::count(output, 0.0F), std::ssize(output)) << text;
  }
}

INSTANTIATE_TEST_SUITE_P(All, Providers, testing::ValuesIn(provider_setups()), [](const auto& test) {
  const ProviderSetup& setup = test.param;
  const std::string target = setup.target != 0 ? std::string("_") + hwy::TargetName(setup.target) : "";
  const std::string algorithm = setup.algorithm.empty() ? "" : "_" + setup.algorithm;
  return fmt::format("{}{}{}_threads{}", setup.provider, target, algorithm, setup.threads);
});

}  // namespace
}  // namespace ridge
