#include <fmt/core.h>
#include <hwy/targets.h>

#include <cmath>

#include "kernels/providers/registry.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "support/numeric/blocks.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

constexpr double kRoundedTokensTolerance = 1.5e-2;  // where a kernel rounds its input to 8 bits

// Calls check(runtime) on each instruction set, with and without dot products, and on one thread and three.
void on_every_target(const std::function<void(const Runtime&)>& check) {
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (const bool has_dots : {true, false}) {
      SCOPED_TRACE(fmt::format("{}{}", hwy::TargetName(target), has_dots ? "" : " without dot products"));
      const Choices choices{.optimisations = has_dots ? Optimisations() : Optimisations::all_but("dot_products")};
      check(Runtime(find_provider("simd"), has_dots ? 3 : 1, choices));
    }
    hwy::SetSupportedTargetsForTest(0);
  }
}

void expect_reference_on_every_target(const KernelCase& work, double tolerance, const Placement& placement = {}) {
  const Tensor expected = reference_output(work);
  on_every_target([&](const Runtime& runtime) {
    const StandaloneKernel kernel(find_provider("simd"), work, runtime, placement);
    EXPECT_LE(relative_error(kernel.run_guarded().values, expected.values), tolerance);
  });
}

void add_constant(KernelCase& work, const Constant& constant) {
  work.parameters.constant_inputs[work.inputs.size()] = constant;
  work.inputs.push_back(constant.tensor());
}

KernelCase with_problem(KernelCase work, const Op& op) {
  std::vector<Shape> shapes;
  for (const Tensor& input : work.inputs) shapes.push_back(input.shape);
  work.problem = make_problem(op, shapes);
  return work;
}

class WeightsInBlocks : public testing::TestWithParam<Precision> {};

TEST_P(WeightsInBlocks, GemmMatchesReferenceAroundEveryTileAndPanel) {
  const Index block = traits_of(storage_type(GetParam())).block_length;
  for (const auto [rows, columns, blocks] :
       {std::array<Index, 3>{1, 1, 1}, {1, 67, 3}, {3, 33, 2}, {4, 32, 1}, {13, 47, 2}}) {
    SCOPED_TRACE(fmt::format("{} rows by {} columns", rows, columns));
    const Problem problem = make_problem(Gemm{columns}, {{rows, blocks * block}}, BasicEpilogue{rows == 13}.list());
    expect_reference_on_every_target(seeded_case(problem.at(GetParam()), columns % 2 == 1), kKernelTolerance);
  }
}

// The largest products, which would saturate a sum that stays in 16 bits too long.
TEST_P(WeightsInBlocks, ExtremeValuesDoNotSaturate) {
  for (const Index rows : {1, 5}) {
    KernelCase work = seeded_case(make_problem(Gemm{2}, {{rows, 256}}).at(GetParam()), false);
    const DataType type = storage_type(GetParam());
    Block block{.scale = Half::nearest(0.5F)};
    block.group_scales.fill(1);
    work.parameters.weights = Constant::stored({2, 256}, type, [=](Index offset, std::span<std::byte> bytes) mutable {
      for (Index i = 0; i < std::ssize(bytes); i += block_format(type).bytes) {
        block.integers.fill(offset + i < stored_size(type, 256) ? 0 : (1 << block_format(type).bits) - 1);
        write_block(type, block, &bytes[i]);
      }
    });
    std::ranges::fill(work.inputs[0].values, -1.0F);
    expect_reference_on_every_target(work, kKernelTolerance);
  }
}

TEST_P(WeightsInBlocks, ANanInATokenReachesItsOutputs) {
  KernelCase work = seeded_case(make_problem(Gemm{3}, {{1, 256}}).at(GetParam()), false);
  work.inputs[0].values[40] = NAN;
  on_every_target([&](const Runtime& runtime) {
    EXPECT_THAT(StandaloneKernel(find_provider("simd"), work, runtime).run_guarded().values,
                testing::Each(testing::IsNan()));
  });
}

TEST_P(WeightsInBlocks, EmbeddingGivesTheDequantisedRows) {
  KernelCase work;
  add_constant(work, Constant::seeded({70, 256}, 1, 1).stored_as(storage_type(GetParam())));
  work.inputs.push_back(Tensor::of_integers({5}, DataType::i64, Shape{69, 0, 33, 17, 69}));
  expect_reference_on_every_target(with_problem(work, Embedding()), 1e-6);
}

INSTANTIATE_TEST_SUITE_P(All, WeightsInBlocks,
                         testing::Values(Precision::q8_0, Precision::q4_0, Precision::q4_1, Precision::q5_0,
                                         Precision::q5_1, Precision::q4_k, Precision::q5_k, Precision::q6_k),
                         [](const auto& test) { return std::string(precision_name(test.param)); });

KernelCase projection_case(const Projection& op, Index rows, Index depth, const Shape& columns,
                           const std::vector<DataType>& types) {
  KernelCase work{.inputs = {seeded_tensor({rows, depth}, 1)}};
  std::uint64_t seed = 1;
  for (Index i = 0; i < op.matrices; ++i) {
    add_constant(
        work,
        Constant::seeded({columns[i], depth}, ++seed, 3 / std::sqrt(static_cast<float>(depth))).stored_as(types[i]));
  }
  for (Index i = 0; op.has_biases && i < op.matrices; ++i)
    add_constant(work, Constant::seeded({columns[i]}, ++seed, 1));
  if (op.normalizes) add_constant(work, Constant::seeded({1, depth}, ++seed, 0.5F, 1));
  if (op.adds_residual) work.inputs.push_back(seeded_tensor({rows, columns[0]}, ++seed));
  return with_problem(work, op);
}

TEST(SimdProjection, FusesItsNormItsGateAndItsResidualInAnyMixOfTypes) {
  using enum DataType;
  const Projection three{.matrices = 3, .has_biases = true, .normalizes = true, .epsilon = 1e-5F};
  const Projection gated{.matrices = 2, .has_biases = true, .normalizes = true, .gated = true, .adds_residual = true};
  for (const Index rows : {1, 2, 14}) {
    SCOPED_TRACE(rows);
    expect_reference_on_every_target(projection_case(three, rows, 37, {40, 7, 33}, {f32, f16, bf16}), kKernelTolerance);
    expect_reference_on_every_target(projection_case(three, rows, 256, {40, 7, 33}, {q4_k, f16, q6_k}),
                                     kRoundedTokensTolerance);
    expect_reference_on_every_target(projection_case(gated, rows, 19, {35, 35}, {f16, f32}), kKernelTolerance);
    expect_reference_on_every_target(projection_case(gated, rows, 64, {35, 35}, {q5_0, q8_0}), kRoundedTokensTolerance);
    expect_reference_on_every_target(projection_case({.adds_residual = true}, rows, 21, {35}, {f32}), kKernelTolerance,
                                     {.in_place = true});
  }
}

TEST(SimdProjection, SplitsMatricesThatPassTheCacheIntoBands) {
  const KernelCase work =
      projection_case({.matrices = 2, .gated = true}, 5, 2048, {150, 150}, {DataType::f16, DataType::f16});
  const Runtime runtime(find_provider("simd"), 2);
  EXPECT_LE(relative_error(StandaloneKernel(find_provider("simd"), work, runtime).run_guarded().values,
                           reference_output(work).values),
            kKernelTolerance);
}

// Runs of several lengths, which cross pages and parts, and some of which go back over earlier positions.
std::vector<float> attend_in_runs(const Provider& provider, const KernelCase& work, const Runtime& runtime) {
  const StandaloneKernel kernel(provider, work, runtime);
  const Index width = work.problem.output[1];
  std::vector<float> outputs;
  for (const Range run : {Range{0, 1},
                          {1, 70},
                          {70, 140},
                          {140, 142},
                          {142, 212},
                          {212, 256},
                          {256, 257},
                          {257, 258},
                          {31, 32},
                          {32, 49}}) {
    fill_seeded(run.end, 0, std::span(kernel.binding().inputs[0].floats(), work.inputs[0].values.size()));
    kernel.kernel().set_positions(run);
    std::copy_n(kernel.run_guarded().values.begin(), run.size() * width, std::back_inserter(outputs));
  }
  return outputs;
}

TEST(SimdCachedAttention, MatchesReferenceFromRunToRun) {
  struct Case {
    CachedAttention op;
    Index rotated;
  };
  for (const auto& [op, rotated] :
       {Case{{.heads = 5, .key_heads = 1, .features = 8, .interleaved = true}, 8},
        {{.heads = 2, .key_heads = 2, .features = 38, .cache = DataType::f32}, 20},
        {{.heads = 3, .key_heads = 1, .features = 66, .normalizes = true, .epsilon = 1e-6F}, 66}}) {
    SCOPED_TRACE(op.attributes());
    KernelCase work{.inputs = {seeded_tensor({70, (op.heads + 2 * op.key_heads) * op.features}, 1),
                               seeded_tensor({258, rotated}, 2)}};
    for (float& angle : work.inputs[1].values) angle *= 2;
    for (int i = 0; op.normalizes && i < 2; ++i) work.inputs.push_back(seeded_tensor({1, op.features}, 3 + i));
    work = with_problem(work, op);
    const Provider& reference = find_provider("reference");
    const std::vector<float> expected = attend_in_runs(reference, work, Runtime(reference, 2));
    on_every_target([&, tolerance = op.cache == DataType::f32 ? kKernelTolerance : 2e-3](const Runtime& runtime) {
      EXPECT_LE(relative_error(attend_in_runs(find_provider("simd"), work, runtime), expected), tolerance);
    });
  }
}

}  // namespace
}  // namespace ridge
