#include <hwy/targets.h>

#include <set>

#include "kernels/core/descriptor.h"
#include "kernels/providers/registry.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

// Every algorithm, tile and size of block that simd offers, on each instruction set.
class Variants : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  void check_all(const Op& op, const Shape& input) {
    check_all(op, input, BasicEpilogue{random_.one_in(3), random_.activation()}.list());
  }

  void check_all(const Op& op, const Shape& input, const Epilogue& epilogue) {
    const KernelCase work = seeded_case(make_problem(op, {input}, epilogue), !random_.one_in(4));
    const Tensor expected = reference_output(work, 2);
    Runtime runtime(simd_, random_.pick<Index>({1, 1, 3}));
    for (const Variant& variant : simd_.variants(work.problem, runtime)) {
      runtime.algorithm = variant.name;
      const StandaloneKernel standalone(simd_, work, runtime,
                                        {random_.pick({Layout::channels_first, Layout::channels_last}),
                                         random_.pick<Index>({0, 5}), random_.one_in(2)});
      const std::string& algorithm = standalone.kernel().traits().algorithm;
      met_.insert(algorithm);
      EXPECT_TRUE(variant.name.empty() || variant.name.starts_with(algorithm)) << variant.name;
      EXPECT_LE(relative_error(standalone.run_guarded().values, expected.values), kKernelTolerance)
          << variant.name << " on " << runtime.threads.count() << " threads: " << work.problem.text() << " of "
          << shape_text(input);
    }
  }

  const Provider& simd_ = find_provider("simd");
  RandomGenerator random_{static_cast<std::uint64_t>(GTEST_FLAG_GET(random_seed))};
  std::set<std::string> met_;
};

TEST_P(Variants, OnRandomWindows) {
  for (int i = 0; i < 120; ++i) {
    const Index stride = random_.pick<Index>({1, 1, 1, 2, 2, 3});
    const Index groups = stride == 1 ? random_.pick<Index>({1, 1, 2, 3}) : 1;
    Shape input = {random_.pick<Index>({1, 1, 3}), groups * random_.pick<Index>({2, 3, 8, 17}), 0, 0};
    Window window;
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const Index kernel = random_.pick<Index>({1, 2, 3, 3, 3, 4, 5, 6, 7}) * stride - random_.between(0, stride - 1);
      window[axis] = {kernel, random_.one_in(6) ? 1 : stride, stride == 1 ? random_.pick<Index>({1, 1, 1, 2, 5}) : 1,
                      random_.between(0, kernel + 1), random_.between(0, kernel + 1)};
      input[2 + axis] = std::max(window[axis].span() - window[axis].pad_before, Index{1}) + random_.between(0, 15);
    }
    check_all(Conv{groups * random_.pick<Index>({1, 7, 16, 20, 33}), window, groups}, input);
  }
  EXPECT_THAT(met_, testing::UnorderedElementsAre("direct", "winograd2", "winograd2x4", "winograd4", "winograd4x6",
                                                  "winograd6"));
}

TEST_P(Variants, OnRandomPointwiseLayers) {
  for (int i = 0; i < 60; ++i) {
    const auto channels = [&] { return random_.pick<Index>({4, 12, 27, 32, 32, 64, 96}); };
    const Window window = {Slide{1, random_.pick<Index>({1, 1, 2})}, Slide{1, random_.pick<Index>({1, 1, 1, 3})}};
    check_all(Conv{channels(), window},
              {random_.between(1, 3), channels(), random_.between(1, 9), random_.between(1, 9)});
  }
  EXPECT_THAT(met_, testing::UnorderedElementsAre("direct", "strassen"));
}

// Enough rows for the dense microkernel, with channels that fill whole, half and odd vectors.
TEST_P(Variants, OnRandomDenseLayers) {
  for (int i = 0; i < 80; ++i) {
    const auto groups = random_.pick<Index>({1, 1, 1, 3});
    const auto outputs = random_.pick<Index>({1, 4, 8, 12, 16, 20, 24, 27, 40, 48, 72, 80});
    check_all(Conv{groups * outputs, {}, groups},
              {random_.between(1, 2), groups * random_.pick<Index>({1, 2, 7, 16, 30, 58}), random_.between(5, 12),
               random_.between(5, 12)});
  }
  EXPECT_THAT(met_, testing::Contains("direct"));
}

TEST_P(Variants, OnRandomFirstLayers) {
  for (int i = 0; i < 30; ++i) {
    const Shape input = {random_.between(1, 2), random_.between(1, 4), random_.between(1, 12), random_.between(30, 80)};
    const Window window = {random_.slide(input[2], false), random_.slide(input[3], false)};
    check_all(Conv{random_.pick<Index>({7, 16, 24, 64}), window}, input);
  }
  EXPECT_THAT(met_, testing::Contains("direct"));
}

TEST_P(Variants, OnRandomDepthwiseLayers) {
  for (int i = 0; i < 120; ++i) {
    const auto channels = random_.pick<Index>({3, 16, 21, 32, 100});
    Shape input = {random_.pick<Index>({1, 1, 2}), channels, 0, 0};
    Window window;
    for (std::size_t axis = 0; axis < 2; ++axis) {
      const Index kernel = axis == 0 ? random_.between(1, 8) : random_.pick<Index>({3, 5, 7});
      window[axis] = {kernel, random_.between(1, 3 - axis), 1, random_.between(0, kernel + 2),
                      random_.between(0, kernel + 2)};
      if (i % 3 > 0) window[axis].pad_before = window[axis].pad_after = random_.between(0, kernel / 2);
      input[2 + axis] = std::max(kernel - window[axis].pad_before, Index{1}) + random_.between(0, axis == 0 ? 8 : 32);
    }
    check_all(Conv{channels, window, channels}, input);
  }
  EXPECT_THAT(met_, ElementsAre("depthwise"));
}

// Several blocks for each thread, and weights so large that the threads share one.
TEST_P(Variants, OnProblemsThatOutgrowTheirBlocks) {
  for (const char* text :
       {"ic16ih75oc24kh3ph1", "ic250ih9oc250kh3ph1", "ic250ih7oc290kh3ph1", "ic3ih120oc16kh7sh2ph3", "ic300ih30oc40kh1",
        "ic640ih7oc512kh1", "ic64ih41oc32kh1", "m5n1100k300", "m13n512k640", "g2ic340ih4oc300kh3ph1"}) {
    const Problem problem = parse_descriptor(text).item;
    for (int i = 0; i < 2; ++i) check_all(problem.op, problem.inputs[0]);
  }
  EXPECT_EQ(met_.size(), simd_.algorithms.size());
}

TEST_P(Variants, WithLongEpilogues) {
  const PostOp add{PostOp::add};
  const PostOp multiply{PostOp::multiply};
  const PostOp leaky{PostOp::activate, {Activation::leaky, 0.1F}};
  const PostOp swish{PostOp::activate, {Activation::swish}};
  const std::vector<Epilogue> epilogues = {{add, leaky, multiply, swish, leaky, add},
                                           {leaky, add},
                                           {swish, multiply},
                                           {multiply, leaky},
                                           {add, add},
                                           {swish, leaky}};
  for (const char* text : {"ic17ih11iw9oc20kh3kw3ph1pw1", "ic8ih13oc7kh3dh1ph2", "ic3ih15oc16kh7sh2ph3",
                           "g2ic6ih9oc10kh3ph1", "ic64ih5oc32kh1", "m13n37k19"}) {
    const Problem problem = parse_descriptor(text).with_batch(2);
    for (const Epilogue& epilogue : epilogues) check_all(problem.op, problem.inputs[0], epilogue);
  }
  // Several blocks, bands and slices, and threads that share a block.
  for (const char* text : {"ic250ih7oc290kh3ph1", "ic64ih41oc32kh1", "m5n1100k1100", "m700n700k8"}) {
    const Problem problem = parse_descriptor(text).item;
    check_all(problem.op, problem.inputs[0], epilogues[0]);
  }
  EXPECT_EQ(met_.size(), simd_.algorithms.size());
}

INSTANTIATE_TEST_SUITE_P(Simd, Variants, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

std::string algorithm_for(const std::string& descriptor, const std::string& asked = "") {
  const Provider& simd = find_provider("simd");
  const Runtime runtime(simd, 1, {asked});
  return prepare_case(simd, seeded_case(parse_descriptor(descriptor).item, true), runtime)->traits().algorithm;
}

TEST(AlgorithmHeuristic, ShrinksTheWinogradTileAsTheWeightsOutgrowTheImage) {
  EXPECT_EQ(algorithm_for("ic128ih48oc128kh3ph1"), "winograd6");
  EXPECT_EQ(algorithm_for("ic512ih6oc512kh3ph1"), "winograd2");
  EXPECT_EQ(algorithm_for("ic512ih1oc512kh3ph1"), "direct");
  EXPECT_EQ(algorithm_for("ic3ih96oc32kh3sh2ph1"), "direct");
}

TEST(AlgorithmHeuristic, ChoosesStrassenOnlyForManyChannelsAndPixels) {
  EXPECT_EQ(algorithm_for("ic768ih12oc768kh1"), "strassen");
  EXPECT_EQ(algorithm_for("ic32ih12oc768kh1"), "direct");
  EXPECT_EQ(algorithm_for("ic768ih2oc768kh1"), "direct");
}

TEST(AlgorithmHeuristic, YieldsToAnAlgorithmWhereThatApplies) {
  EXPECT_EQ(algorithm_for("ic128ih48oc128kh3ph1", "direct"), "direct");
  EXPECT_EQ(algorithm_for("ic16ih12oc16kh5", "winograd4"), "winograd4");
  EXPECT_EQ(algorithm_for("ic16ih12oc16kh1", "winograd4"), "direct");
}

// After a ReLU every input is positive, so no rounding error cancels by luck.
TEST(Winograd, KeepsWithinTheToleranceOnDeepLayersOfPositiveInputs) {
  const Provider& simd = find_provider("simd");
  KernelCase work = seeded_case(parse_descriptor("ic2048ih12oc16kh3ph1").item, false);
  for (float& value : work.inputs[0].values) value = std::abs(value);
  const Runtime runtime(simd, 1, {"winograd6"});
  EXPECT_LT(relative_error(StandaloneKernel(simd, work, runtime).run_guarded().values, reference_output(work).values),
            kKernelTolerance);
}

// Folded batch norms leave channels whose sizes differ by thousands, and the next layer may magnify the small ones.
TEST(Strassen, KeepsEachChannelAccurateWhereTheirSizesDiffer) {
  constexpr Index kChannels = 64;
  constexpr Index kPixels = 25;
  const auto size_of = [](Index channel) { return std::pow(10.0F, static_cast<float>(channel % 7 - 3)); };
  KernelCase work = seeded_case(parse_descriptor("ic64ih5oc64kh1").item, false);
  std::vector<float> weights = work.parameters.weights->values();
  for (Index i = 0; i < std::ssize(weights); ++i) {
    weights[i] *= i / kChannels == 5 || i % kChannels == 9 ? 0 : size_of(i / kChannels) / size_of(i % kChannels);
  }
  work.parameters.weights = Constant(Tensor{work.parameters.weights->shape(), weights});
  for (Index i = 0; i < kChannels * kPixels; ++i) work.inputs[0].values[i] *= size_of(i / kPixels);

  const Provider& simd = find_provider("simd");
  const Runtime runtime(simd, 1, {"strassen"});
  const StandaloneKernel standalone(simd, work, runtime);
  ASSERT_EQ(standalone.kernel().traits().algorithm, "strassen");
  const Tensor actual = standalone.run_guarded();
  const Tensor expected = reference_output(work);
  for (Index i = 0; i < kChannels * kPixels; ++i) {
    EXPECT_NEAR(actual.values[i], expected.values[i], kKernelTolerance * size_of(i / kPixels)) << i;
  }
}

}  // namespace
}  // namespace ridge
