#include <hwy/targets.h>

#include <algorithm>
#include <cmath>

#include "kernels/core/descriptor.h"
#include "kernels/core/integer.h"
#include "kernels/providers/registry.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "support/error.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

struct DynamicLayer {
  const char* descriptor;
  const char* algorithm = "direct";
};

constexpr DynamicLayer kDynamicLayers[] = {{"m1n20k70"},
                                           {"m13n37k96"},
                                           {"ic3ih9oc17kh3sh2ph1"},
                                           {"g2ic16ih6oc10kh3ph1"},
                                           {"mb2ic8ih7iw10oc20kh3kw3ph1pw1", "winograd2"},
                                           {"ic8ih41oc4kh3ph1", "winograd4"},
                                           {"mb2g19ic19ih6oc19kh3ph1"}};

// A plain Conv or Gemm with int8 weights. `bits` of 6 make those small enough to be multiplied as bytes.
KernelCase with_int8_weights(const char* descriptor, int bits, const Epilogue& epilogue = {}) {
  const Problem plain = parse_descriptor(descriptor).item;
  KernelCase work = seeded_case(make_problem(plain.op, {plain.inputs[0]}, epilogue), true);
  work.parameters = with_integer_weights(work.parameters, 1, bits);
  return work;
}

KernelCase as_dynamic(KernelCase work) {
  const auto* conv = std::get_if<Conv>(&work.problem.op);
  work.problem.op = conv != nullptr ? Op(DynamicConv{*conv}) : Op(DynamicGemm{std::get<Gemm>(work.problem.op)});
  return work;
}

// Rounds the values as DynamicQuantizeLinear does, and returns its encoding.
Encoding round_dynamically(std::vector<float>& values) {
  const float low = std::min(std::ranges::min(values), 0.0F);
  const float high = std::max(std::ranges::max(values), 0.0F);
  const float scale = (high - low) / 255;
  const Encoding encoding{DataType::qint8, scale, static_cast<int>(std::nearbyint(-low / scale)) - 128};
  for (float& value : values) value = encoding.rounded(value);
  return encoding;
}

TEST(SimdDynamicInt8, RoundsHalvesToEvenAndTakesZeros) {
  const Provider& simd = find_provider("simd");
  const Runtime runtime(simd, 1);
  const auto output_for = [&](const std::vector<float>& input) {
    const KernelCase work{make_problem(DynamicGemm{Gemm{1}}, {{4, 1}}),
                          {Constant(Tensor{{1, 1}, {-3}}), Constant(Tensor{{1}, {0.5F}}), Quantization{{1}, {7}}},
                          {{{4, 1}, input}}};
    return StandaloneKernel(simd, work, runtime).run_guarded().values;
  };
  // The scale is 2, and the zero point 2.5, which becomes 2.
  EXPECT_THAT(output_for({-5, 505, 3, 5}), ElementsAre(12.5F, -1511.5F, -11.5F, -11.5F));
  // The range always includes zero.
  EXPECT_THAT(output_for({255, 100, 10.5F, 11.5F}), ElementsAre(-764.5F, -299.5F, -29.5F, -35.5F));
  EXPECT_THAT(output_for({0, 0, 0, 0}), ElementsAre(0.5F, 0.5F, 0.5F, 0.5F));
}

TEST(SimdDynamicInt8, GivesTheBitsOfStaticInt8OnEveryTarget) {
  const Provider& simd = find_provider("simd");
  for (const DynamicLayer& layer : kDynamicLayers) {
    for (const int bits : {6, 8}) {
      KernelCase fixed = with_int8_weights(layer.descriptor, bits);
      for (float& value : fixed.inputs[0].values) value += bits == 6 ? 0.6F : -0.3F;
      const KernelCase dynamic = as_dynamic(fixed);
      fixed.problem = fixed.problem.with_encodings({round_dynamically(fixed.inputs[0].values), {}});
      const Tensor expected = reference_output(fixed);
      for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
        hwy::SetSupportedTargetsForTest(target);
        const Runtime runtime(simd, 1, {layer.algorithm});
        const StandaloneKernel standalone(simd, dynamic, runtime, {.pixel_gap = bits == 6 ? 3 : 0});
        EXPECT_TRUE(standalone.run_guarded().values == expected.values)
            << layer.descriptor << " on " << hwy::TargetName(target);
        hwy::SetSupportedTargetsForTest(0);
      }
    }
  }
}

TEST(SimdDynamicInt8, AppliesEachPostOpOnceToEveryOutput) {
  const Provider& simd = find_provider("simd");
  const Epilogue epilogue = {{PostOp::add}, {PostOp::activate, {Activation::leaky, 0.5F}}, {PostOp::multiply}};
  std::vector<DynamicLayer> layers = {{"m300n200k8"}, {"m50n3k400"}};  // several bands, and pieces of the input
  layers.insert(layers.end(), std::begin(kDynamicLayers), std::end(kDynamicLayers));
  for (const DynamicLayer& layer : layers) {
    KernelCase plain = with_int8_weights(layer.descriptor, 6, epilogue);
    const KernelCase dynamic = as_dynamic(plain);
    round_dynamically(plain.inputs[0].values);
    const Tensor expected = reference_output(plain);
    for (const Index threads : {1, 3}) {
      const Runtime runtime(simd, threads, {layer.algorithm});
      const StandaloneKernel standalone(simd, dynamic, runtime, {.pixel_gap = threads - 1, .in_place = true});
      EXPECT_LE(relative_error(standalone.run_guarded().values, expected.values), kKernelTolerance) << layer.descriptor;
    }
  }
}

TEST(SimdDynamicInt8, DeclinesSumsThatCouldOverflow) {
  const Provider& simd = find_provider("simd");
  EXPECT_THROW(prepare_case(simd, as_dynamic(with_int8_weights("m1n1k33026", 8)), Runtime(simd, 1)), Unsupported);
}

}  // namespace
}  // namespace ridge
