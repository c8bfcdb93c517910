#include <hwy/targets.h>

#include <algorithm>
#include <cmath>

#include "kernels/core/descriptor.h"
#include "kernels/core/f32_fallback.h"
#include "kernels/core/integer.h"
#include "kernels/core/loops.h"
#include "kernels/providers/registry.h"
#include "kernels/providers/simd/quantized/words.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "support/error.h"
#include "support/numeric/elements.h"
#include "support/system/cpu_features.h"
#include "test/helpers/acceptance.h"
#include "test/helpers/device.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

constexpr Encoding int8_encoding(float scale, int zero) { return {DataType::qint8, scale, zero}; }

// The integer reference, against results worked out by hand.
TEST(IntegerReference, RequantisesEachChannelWithItsOwnScale) {
  const KernelCase work{
      make_problem(Gemm{2}, {{1, 3}}).with_encodings({int8_encoding(0.5F, 10), int8_encoding(0.25F, -3)}),
      {Constant(Tensor{{2, 3}, {0.25F, -0.5F, 0.75F, 8, 16, -4}}), Constant(Tensor{{2}, {0.25F, 0}}),
       Quantization{{0.25F, 4}, {0, 0}}},
      {{{1, 3}, {1, 2, 0.5F}}}};
  // -0.125 is half a step, which goes to the even neighbour of -3.5. 38 is past the highest, 130 steps above zero.
  EXPECT_THAT(reference_output(work).values, ElementsAre(-0.25F, 32.5F));
}

TEST(IntegerReference, AddsAndAveragesInRealValues) {
  const Problem sum = make_problem(Binary{Binary::add}, {{3}, {3}}, {{PostOp::activate, Activation::relu()}});
  const KernelCase added{sum.with_encodings({int8_encoding(0.5F, 1), int8_encoding(2, -9), int8_encoding(1, 20)}),
                         {},
                         {{{3}, {3, -7, 60}}, {{3}, {4, 2, 100}}}};
  EXPECT_THAT(reference_output(added).values, ElementsAre(7, 0, 107));
  const Problem pool = make_problem(Pool{Pool::average, {Slide{1}, Slide{3}}}, {{1, 1, 1, 3}});
  const KernelCase pooled{
      pool.with_encodings({int8_encoding(1, 5), int8_encoding(0.5F, 0)}), {}, {{{1, 1, 1, 3}, {1, 2, 4}}}};
  EXPECT_THAT(reference_output(pooled).values, ElementsAre(2.5F));
}

TEST(Halves, RoundToTheEvenNeighbourAndOverflowToInfinity) {
  const auto rounded = [](float value) { return static_cast<float>(Half::nearest(value)); };
  EXPECT_EQ(rounded(2049), 2048);
  EXPECT_EQ(rounded(2051), 2052);
  EXPECT_EQ(rounded(65519), 65504);
  EXPECT_EQ(rounded(-65520), -INFINITY);
  EXPECT_EQ(rounded(0x1.8p-24F), 0x1p-23F);
  EXPECT_TRUE(std::isnan(rounded(NAN)));
}

TEST(Bf16, CastsRoundToTheEvenNeighbourOnEveryTarget) {
  const Provider& simd = find_provider("simd");
  const KernelCase work{make_reencoding({6}, Layout::channels_first, {}, {DataType::bf16}),
                        {},
                        {{{6}, {257, 259, -257.5F, 3.4e38F, -INFINITY, 0x1.01p-100F}}}};
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    const Runtime runtime(simd, 1);
    EXPECT_THAT(StandaloneKernel(simd, work, runtime).run_guarded().values,
                ElementsAre(256, 260, -258, INFINITY, -INFINITY, 0x1p-100F))
        << hwy::TargetName(target);
    hwy::SetSupportedTargetsForTest(0);
  }
}

struct PrecisionSetup {
  std::string provider;
  Precision precision;
  std::int64_t target;  // Highway's; 0 for the best
  Index threads;
  std::string without;  // an optimisation to switch off
};

std::vector<PrecisionSetup> precision_setups(Precision precision) {
  std::vector<PrecisionSetup> all;
  for (const std::string& name : available_providers()) {
    if (name == "reference" || std::ranges::count(find_provider(name).precisions, precision) == 0) continue;
    all.push_back({name, precision, 0, 3});
    if (name != "simd") continue;
    for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) all.push_back({name, precision, target, 1});
    if (precision == Precision::f16 || (precision == Precision::bf16 && !has_avx512_bf16() && !has_neon_bf16()))
      continue;
    all.push_back({name, precision, 0, 2, "dot_products"});
    if (may_use_amx()) all.push_back({name, precision, 0, 2, "amx"});
  }
  return all;
}

class LowerPrecision : public testing::TestWithParam<PrecisionSetup> {
 protected:
  void SetUp() override {
    hwy::SetSupportedTargetsForTest(GetParam().target);
    runtime_.optimisations = Optimisations::all_but(GetParam().without);
  }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  // Returns false if the provider declines, which it may do only where must_accept allows.
  bool try_case(const KernelCase& work) {
    const Problem& problem = work.problem;
    const Placement placement{random_.pick({Layout::channels_first, Layout::channels_last, Layout::channels_last}),
                              random_.pick<Index>({0, 0, 5}), random_.one_in(2)};
    const Encoding stored = problem.output_encoding();
    SCOPED_TRACE(fmt::format("{} on {} from {} to {}, {}, gap {}, in place {}", problem.text(),
                             shape_text(problem.inputs[0]), problem.input_encoding(0).text(), stored.text(),
                             layout_name(placement.arriving), placement.pixel_gap, placement.in_place));
    try {
      const StandaloneKernel standalone(provider_, work, runtime_, placement);
      const Tensor actual = standalone.run_guarded();
      const Tensor expected = reference_output(work);
      if (stored.is_quantized()) {
        const bool exact = is_integer(problem, work.parameters) || moves_values(problem.op);
        EXPECT_LE(steps_apart(actual, expected, stored), exact ? provider_.step_tolerance : 1);
      } else {
        EXPECT_LE(relative_error(actual.values, expected.values),
                  kernel_tolerance(problem, standalone.kernel().traits()));
      }
      return true;
    } catch (const Unsupported& reason) {
      EXPECT_FALSE(must_accept(provider_, work, placement.arriving)) << "declined: " << reason.what();
      return false;
    }
  }

  KernelCase case_of(const Problem& in_f32) {
    Problem problem = in_f32.at(GetParam().precision);
    if (problem.precision == Precision::int8 && !moves_values(problem.op) && random_.one_in(2)) {
      const auto* pool = std::get_if<Pool>(&problem.op);
      for (Encoding& encoding : problem.encodings) encoding.zero = random_.pick({-128, -50, 0, 127});
      if (pool != nullptr && pool->kind == Pool::max) problem.encodings[1] = problem.encodings[0];
      if (problem.macs() > 0 && random_.one_in(4)) problem.encodings.back() = {};
    }
    return seeded_case(problem, !random_.one_in(4), provider_.weight_bits);
  }

  // On a device, each new kind of case is a program to compile.
  int rounds(int usual) const { return provider_.has_device() ? usual / 5 : usual; }

  bool try_problem(const Problem& in_f32) { return try_case(case_of(in_f32)); }

  void try_conv_or_gemm(const Op& op, const Shape& input) {
    const Activation usual = random_.pick<Activation>({{}, Activation::relu(), {Activation::clamp, -0.5F, 0.75F}});
    const bool unusual = random_.one_in(5);
    try_problem(make_problem(
        op, {input}, BasicEpilogue{unusual && random_.one_in(2), unusual ? random_.activation() : usual}.list()));
  }

  Shape random_image(Index channels) {
    return {random_.pick<Index>({1, 1, 2}), channels, random_.between(1, 14), random_.between(1, 19)};
  }
  Window random_window(const Shape& input, bool pooling) {
    return {random_.slide(input[2], pooling), random_.slide(input[3], pooling)};
  }

  const Provider& provider_ = find_provider(GetParam().provider);
  Runtime runtime_{provider_, GetParam().threads, {.device = device_under_test()}};
  RandomGenerator random_{static_cast<std::uint64_t>(GetParam().threads + 4 * GTEST_FLAG_GET(random_seed))};
};

TEST_P(LowerPrecision, HasTheKernelsOfUsualNetworks) {
#if HWY_ARCH_X86
  if (provider_.name == "xnnpack" && GetParam().precision == Precision::f16 && !__builtin_cpu_supports("avx2")) {
    GTEST_SKIP() << "XNNPACK has no f16 on this CPU";
  }
#endif
  for (const char* text : {"m1n70k2500", "m9n131k1025", "m211n37k300", "ic3ih40oc24kh3sh2ph1", "ic130ih9oc50kh3ph1",
                           "ic16ih72oc8kh3ph1", "ic48ih14oc96kh1", "g2ic260ih5oc40kh3ph1", "g64ic64ih30oc64kh3ph1",
                           "g48ic48ih15oc48kh3sh2ph1", "max_ic64ih12kh3sh2"}) {
    const Problem problem = parse_descriptor(text).item.at(GetParam().precision);
    EXPECT_TRUE(try_case(seeded_case(problem, true, provider_.weight_bits))) << text;
  }
}

TEST_P(LowerPrecision, ConvolutionAndGemmOnRandomShapes) {
  for (int i = 0; i < rounds(100); ++i) {
    const Index groups = random_.pick<Index>({1, 1, 1, 2, 3});
    const Shape input = random_image(groups * random_.pick<Index>({1, 2, 3, 8, 11, 18}));
    const Window window = random_.one_in(3) ? square_window(3, 1, 1) : random_window(input, false);
    try_conv_or_gemm(Conv{groups * random_.pick<Index>({1, 7, 8, 16, 20, 33}), window, groups}, input);
    try_conv_or_gemm(Gemm{random_.between(1, 70)},
                     {random_.between(1, 15), random_.pick<Index>({1, 3, 4, 9, 37, 259})});
  }
}

TEST_P(LowerPrecision, DepthwiseOnRandomShapes) {
  for (int i = 0; i < rounds(120); ++i) {
    const Shape input = random_image(random_.pick<Index>({1, 2, 7, 8, 9, 16, 17, 31, 32, 40, 70}));
    const Index kernel = random_.pick<Index>({3, 3, 5, 7});
    const Window window =
        random_.one_in(3) ? random_window(input, false) : square_window(kernel, random_.between(1, 2), kernel / 2);
    try_conv_or_gemm(Conv{input[1] * random_.pick<Index>({1, 1, 1, 1, 8}), window, input[1]}, input);
  }
}

TEST_P(LowerPrecision, OtherOperators) {
  for (int i = 0; i < rounds(60); ++i) {
    const Shape image = random_image(random_.pick<Index>({2, 6, 8, 16, 34, 70}));
    const Pool::Kind kind = random_.pick({Pool::max, Pool::average});
    try_problem(make_problem(Pool{kind, random_window(image, true), random_.one_in(2)}, {image}));
    try_problem(make_problem(Pool{kind, {Slide{image[2]}, Slide{image[3]}}}, {image}));
    try_problem(make_problem(Binary{Binary::add}, {image, image}, BasicEpilogue{false, random_.activation()}.list()));
    try_problem(make_problem(Binary{Binary::multiply}, {image, {1, image[1], 1, 1}}));
    try_problem(make_problem(random_.activation(), {image}));
    try_problem(make_problem(Lrn{5, 2, 0.75F, 1.5F}, {image}));
    try_problem(make_problem(Shuffle{2}, {image}));
    try_problem(make_problem(Slice{1, 1, image[1] / 2, 1}, {image}));
    try_problem(make_problem(Gather{i % 4}, {image, {5}}));
    try_problem(make_problem(Transpose{{0, 3, 1, 2}}, {image}));
    try_problem(make_problem(Convert{Layout::channels_first, Layout::channels_last}, {image}));
    try_problem(make_problem(Convert{Layout::channels_last, Layout::channels_first}, {image}));
    const Problem joined = make_problem(Concat{random_.between(0, 3)}, {image, image}).at(GetParam().precision);
    try_case(seeded_case(joined.with_encodings(std::vector(3, joined.input_encoding(0))), false));
    try_case(seeded_case(make_reencoding(image, Layout::channels_first, {}, joined.input_encoding(0)), false));
    try_case(seeded_case(make_reencoding(image, Layout::channels_last, joined.input_encoding(0), {}), false));
  }
}

class IntegerAccumulators : public LowerPrecision {
 protected:
  // Every input and every weight is at one end of its range: -1 for the lowest, 1 for the highest, 0 for either.
  KernelCase at_extremes(const Problem& in_f32, int input_zero, Index weight_zero, int input_end, int weight_end) {
    const Index most = (Index{1} << (provider_.weight_bits - 1)) - 1;
    const auto extremes = [&](const Shape& shape, int end, Index lowest, Index highest) {
      Tensor tensor{shape, std::vector<float>(element_count(shape))};
      for (float& value : tensor.values) {
        value = static_cast<float>(end > 0 || (end == 0 && random_.one_in(2)) ? highest : lowest);
      }
      return tensor;
    };
    const Shape filters = weight_shape(in_f32.op, in_f32.inputs[0]);
    const Index depth = element_count(filters) / filters[0];
    // With f32 outputs, an accumulator that is wrong by one shows, as long as f32 holds it exactly.
    const Encoding output =
        provider_.step_tolerance == 0 ? Encoding() : int8_encoding(static_cast<float>(depth) * 300, 0);
    return {in_f32.with_encodings({int8_encoding(1, input_zero), output}),
            {Constant(extremes(filters, weight_end, -most - 1 - weight_zero, most - weight_zero)), std::nullopt,
             Quantization{{1}, {weight_zero}, -most - 1, most}},
            {extremes(in_f32.inputs[0], input_end, -128 - input_zero, 127 - input_zero)}};
  }
};

TEST_P(IntegerAccumulators, NeverSaturate) {
  const bool exact = provider_.step_tolerance == 0;
  for (const char* text : {"m1n20k4100", "m7n20k33000", "m14n20k700", "ic64ih6oc20kh3ph1", "ic600ih4oc9kh3ph1",
                           "ic3ih9oc17kh7sh2ph3", "g35ic35ih9oc35kh3ph1", "g35ic35ih9oc35kh5sh2ph2"}) {
    const Problem in_f32 = parse_descriptor(text).item;
    for (int ends = 0; ends < 9; ++ends) {
      const Index weight_zero = exact ? random_.pick<Index>({0, 0, -128, 127}) : 0;
      const KernelCase work =
          at_extremes(in_f32, random_.pick({-128, 0, 127}), weight_zero, ends / 3 - 1, ends % 3 - 1);
      SCOPED_TRACE(fmt::format("{}, ends {}, weight zero {}", text, ends, weight_zero));
      if (!exact) {
        const bool lacks_room = provider_.name == "xnnpack" && HWY_ARCH_ARM_A64 && !has_neon_dot_products();
        EXPECT_TRUE(try_case(work) || !uses_gemm(in_f32) || lacks_room);
        continue;
      }
      const Tensor expected = reference_output(work);
      for (const char* algorithm : {"direct", "winograd2", "winograd4"}) {
        const Runtime runtime(
            provider_, GetParam().threads,
            {.algorithm = algorithm, .device = device_under_test(), .optimisations = runtime_.optimisations});
        EXPECT_TRUE(StandaloneKernel(provider_, work, runtime).run_guarded().values == expected.values) << algorithm;
      }
    }
  }
}

// Small weights are multiplied as bytes where there are no dot products, and the few large ones in extra steps.
TEST_P(IntegerAccumulators, AreExactForSmallWeightsWithOutliers) {
  if (provider_.name != "simd") return;
  const Runtime runtime(provider_, GetParam().threads,
                        {.algorithm = "direct", .optimisations = runtime_.optimisations});
  for (const char* text : {"m14n40k384", "m7n9k203", "ic21ih5oc36kh3ph1", "g2ic60ih7oc34kh3sh2ph1"}) {
    for (const int input_end : {0, 1}) {
      KernelCase work = at_extremes(parse_descriptor(text).item, random_.pick({-128, 0, 127}), 0, input_end, 0);
      Tensor weights{work.parameters.weights.value().shape(), work.parameters.weights.value().values()};
      for (float& weight : weights.values) weight = static_cast<float>(random_.between(-33, 33));
      const Index zero = random_.pick<Index>({0, -90});
      // Eight of the largest side by side take several extra steps.
      std::fill_n(weights.values.begin(), 8, static_cast<float>(127 - zero));
      std::fill_n(weights.values.rbegin(), 2, static_cast<float>(-128 - zero));
      work.parameters = {Constant(weights), std::nullopt, Quantization{{1}, {zero}}};
      const StandaloneKernel standalone(provider_, work, runtime);
      EXPECT_TRUE(standalone.run_guarded().values == reference_output(work).values) << text;
      if (simd::has_octets() && !simd::has_dot_products(runtime.optimisations)) {
        EXPECT_EQ(standalone.kernel().traits().remark, "byte products") << text;
      }
    }
  }
}

// AMX reduces over input channels in steps of up to 64.
TEST_P(IntegerAccumulators, AreRightForReductionsOfSeveralAmxSteps) {
  for (int i = 0; i < 25; ++i) {
    const Index groups = random_.pick<Index>({1, 1, 2});
    const Shape input = random_image(groups * random_.pick<Index>({23, 64, 65, 130}));
    const Window window = random_.one_in(3) ? Window{} : random_window(input, false);
    try_conv_or_gemm(Conv{groups * random_.pick<Index>({5, 16, 32, 50}), window, groups}, input);
  }
}

TEST_P(IntegerAccumulators, AreRightWhereOneDnnsFirstChoiceIsNot) {
  for (const char* text : {"ic64ih6oc16kh1", "ic128ih3iw9oc32kh1kw1", "mb2ic64ih11iw2oc16kh5kw3sh3sw1ph1pw1",
                           "ic23ih11iw11oc5kh5kw1sh2sw1dh2dw0ph6pw0", "g2ic46ih9iw19oc10kh4kw4sh2sw1ph5pw1"}) {
    const Problem problem = parse_descriptor(text).item.at(Precision::int8);
    const Encoding shifted = int8_encoding(problem.input_encoding(0).scale, -50);
    try_case(seeded_case(problem.with_encodings({shifted, problem.output_encoding()}), true, provider_.weight_bits));
  }
}

TEST(Amx, TakesDeepGemmsUnlessSwitchedOff) {
  if (!may_use_amx()) GTEST_SKIP() << "this CPU has no AMX";
  const Provider& simd = find_provider("simd");
  const auto on_amx = [&](const char* text, const char* without = "") {
    const Runtime runtime(simd, 1, {.optimisations = Optimisations::all_but(without)});
    const KernelCase work = seeded_case(parse_descriptor(text).item.at(Precision::int8), true);
    return StandaloneKernel(simd, work, runtime).kernel().traits().remark == "AMX";
  };
  EXPECT_TRUE(on_amx("ic64ih14oc64kh3ph1"));
  EXPECT_FALSE(on_amx("ic16ih14oc64kh1"));
  EXPECT_FALSE(on_amx("m1n64k512"));
  EXPECT_FALSE(on_amx("ic64ih14oc64kh1", "amx"));
}

TEST(IntegerWinograd, IsExactInEachSize) {
  const Provider& simd = find_provider("simd");
  const KernelCase work =
      seeded_case(parse_descriptor("mb2ic37ih13iw18oc21kh3kw3ph1pw1").item.at(Precision::int8), true);
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const char* algorithm : {"winograd2", "winograd4"}) {
      const Runtime runtime(simd, 2, {algorithm});
      const StandaloneKernel standalone(simd, work, runtime);
      EXPECT_EQ(standalone.kernel().traits().algorithm, algorithm);
      EXPECT_TRUE(standalone.run_guarded().values == reference_output(work).values) << hwy::TargetName(target);
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

std::string setup_name(const testing::TestParamInfo<PrecisionSetup>& test) {
  const PrecisionSetup& setup = test.param;
  const std::string target = setup.target != 0 ? std::string("_") + hwy::TargetName(setup.target) : "";
  const std::string without = setup.without.empty() ? "" : "_without_" + setup.without;
  return fmt::format("{}{}_threads{}{}", setup.provider, target, setup.threads, without);
}

INSTANTIATE_TEST_SUITE_P(F16, LowerPrecision, testing::ValuesIn(precision_setups(Precision::f16)), setup_name);
INSTANTIATE_TEST_SUITE_P(Bf16, LowerPrecision, testing::ValuesIn(precision_setups(Precision::bf16)), setup_name);
INSTANTIATE_TEST_SUITE_P(Int8, LowerPrecision, testing::ValuesIn(precision_setups(Precision::int8)), setup_name);
INSTANTIATE_TEST_SUITE_P(Int8, IntegerAccumulators, testing::ValuesIn(precision_setups(Precision::int8)), setup_name);

}  // namespace
}  // namespace ridge
