#include <hwy/targets.h>

#include <cmath>

#include "kernels/providers/registry.h"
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

using enum DataType;
using Integers = std::vector<std::int64_t>;

constexpr std::int64_t kLowest = INT64_MIN;
constexpr std::int64_t kHighest = INT64_MAX;
constexpr std::array kLogicalTypes = {f32, i8, u8, i16, u16, i32, u32, i64, u64, boolean};

// A u64 is written as its bits, so -1 is its highest value.
Tensor integers(DataType type, const Integers& values) {
  return Tensor::of_integers({std::ssize(values)}, type, values);
}
Tensor reals(const std::vector<float>& values) { return {{std::ssize(values)}, values}; }

Tensor shaped(const Shape& shape, Tensor tensor) {
  tensor.shape = shape;
  return tensor;
}

KernelCase case_of(const Op& op, const std::vector<Tensor>& inputs) {
  std::vector<Shape> shapes;
  std::vector<DataType> types;
  for (const Tensor& input : inputs) {
    shapes.push_back(input.shape);
    types.push_back(input.type);
  }
  return {make_typed_problem(op, shapes, types), {}, inputs};
}

KernelCase with_computed_indices(KernelCase work) {
  work.parameters.constant_inputs.clear();
  return work;
}

std::vector<Tensor> outputs_of(const Provider& provider, const KernelCase& work, const Runtime& runtime,
                               const Placement& placement = {}) {
  const StandaloneKernel standalone(provider, work, runtime, placement);
  std::vector outputs = {standalone.run_guarded()};
  while (outputs.size() < work.problem.output_count()) outputs.push_back(standalone.output(outputs.size()));
  return outputs;
}

// Exactly, though any NaN matches any other.
testing::AssertionResult are_same(const Tensor& actual, const Tensor& expected) {
  if (actual.type != expected.type || actual.values.size() != expected.values.size()) {
    return testing::AssertionFailure() << "it is " << type_name(actual.type) << " of " << shape_text(actual.shape);
  }
  for (std::size_t i = 0; i < actual.integers.size(); ++i) {
    if (actual.integers[i] == expected.integers[i]) continue;
    return testing::AssertionFailure() << actual.integers[i] << " for " << expected.integers[i] << " at " << i;
  }
  for (std::size_t i = 0; i < actual.values.size(); ++i) {
    const float value = actual.values[i];
    if (value == expected.values[i] || (std::isnan(value) && std::isnan(expected.values[i]))) continue;
    return testing::AssertionFailure() << value << " for " << expected.values[i] << " at " << i;
  }
  return testing::AssertionSuccess();
}

// Values worked out by hand, for each provider that has integers.
class TypedOperators : public testing::TestWithParam<std::string> {
 protected:
  std::vector<Tensor> compute(const Op& op, const std::vector<Tensor>& inputs) const {
    return outputs_of(provider_, case_of(op, inputs), runtime_);
  }

  void expect(const Op& op, const std::vector<Tensor>& inputs, const Tensor& expected) const {
    EXPECT_TRUE(are_same(compute(op, inputs)[0], expected))
        << op_name(op) << ' ' << op_attributes(op) << " of " << type_name(inputs.back().type);
  }

  void expect_top(const TopK& top, const Tensor& input, const Tensor& values, const Integers& positions) const {
    expect(top, {input}, values);
    EXPECT_EQ(compute(top, {input})[1].integers, positions) << top.attributes();
  }

  const Provider& provider_ = find_provider(GetParam());
  Runtime runtime_{provider_, 2};
};

TEST_P(TypedOperators, CastDropsFractionsSaturatesTo64BitsAndThenWraps) {
  const Tensor x = reals({-1.9F, 2.9F, 300, NAN, 1e30F, -1e30F, 0});
  expect(Cast{i64}, {x}, integers(i64, {-1, 2, 300, 0, kHighest, kLowest, 0}));
  expect(Cast{u8}, {x}, integers(u8, {255, 2, 44, 0, 255, 0, 0}));
  expect(Cast{boolean}, {x}, integers(boolean, {1, 1, 1, 1, 1, 1, 0}));
  expect(Cast{u64}, {reals({0x1.8p63F})}, integers(u64, {kLowest / 2}));
  const Tensor wide = integers(i64, {(Index{1} << 53) + 1, -1, 256, 0});
  expect(Cast{i32}, {wide}, integers(i32, {1, -1, 256, 0}));
  expect(Cast{u32}, {wide}, integers(u32, {1, 4294967295, 256, 0}));
  expect(Cast{boolean}, {wide}, integers(boolean, {1, 1, 1, 0}));
}

TEST_P(TypedOperators, CastToARealTypeRoundsToIt) {
  expect(Cast{f32}, {integers(u64, {-1, 3})}, reals({0x1p64F, 3}));
  expect(Cast{f32}, {integers(boolean, {1, 0})}, reals({1, 0}));
  expect(Cast{f16}, {reals({2049, 2051, -65520, NAN})}, reals({2048, 2052, -INFINITY, NAN}));
  expect(Cast{bf16}, {integers(i32, {257, 259})}, reals({256, 260}));
}

TEST_P(TypedOperators, CompareIsExactAndFalseWithANanButForNotEqual) {
  const std::vector<Integers> by_kind = {{0, 1, 0, 0}, {1, 0, 1, 1}, {1, 0, 0, 0},
                                         {1, 1, 0, 0}, {0, 0, 1, 0}, {0, 1, 1, 0}};
  for (int kind = Compare::equal; kind <= Compare::greater_equal; ++kind) {
    expect(Compare{static_cast<Compare::Kind>(kind)}, {reals({-1, -0.0F, 1, NAN}), reals({0})},
           integers(boolean, by_kind[kind]));
  }
  expect(Compare{Compare::equal}, {integers(i64, {kHighest, kHighest - 1}), integers(i64, {kHighest})},
         integers(boolean, {1, 0}));
  expect(Compare{Compare::less}, {integers(i64, {-1, 1}), integers(i64, {2})}, integers(boolean, {1, 1}));
  expect(Compare{Compare::less}, {integers(u64, {-1, 1}), integers(u64, {2})}, integers(boolean, {0, 1}));
}

TEST_P(TypedOperators, WhereBroadcastsAndLetsNothingLeakFromTheOtherSide) {
  expect(Where(), {integers(boolean, {1, 0, 0}), reals({1, NAN, INFINITY}), reals({-INFINITY})},
         reals({1, -INFINITY, -INFINITY}));
  expect(Where(),
         {shaped({2, 1}, integers(boolean, {0, 1})), shaped({1, 2}, integers(i64, {kHighest, kLowest})),
          shaped({2, 2}, integers(i64, {1, 2, 3, 4}))},
         integers(i64, {1, 2, kHighest, kLowest}));
}

TEST_P(TypedOperators, ModuloTakesTheSignOfTheDivisorOrTheDividend) {
  const std::vector pairs = {integers(i64, {7, -7, 7, -7, 6, 5, kLowest}), integers(i64, {3, 3, -3, -3, -3, 0, -1})};
  expect(Modulo{false}, pairs, integers(i64, {1, 2, -2, -1, 0, 0, 0}));
  expect(Modulo{true}, pairs, integers(i64, {1, -1, 1, -1, 0, 0, 0}));
  expect(Modulo{false}, {integers(u64, {-1, 7}), integers(u64, {10, -1})}, integers(u64, {5, 7}));
  const std::vector real_pairs = {reals({-5.5F, 5.5F, 1, 0x1p40F}), reals({2, -2, 0, 3})};
  expect(Modulo{false}, real_pairs, reals({0.5F, -0.5F, NAN, 1}));
  expect(Modulo{true}, real_pairs, reals({-1.5F, 1.5F, NAN, 1}));
}

TEST_P(TypedOperators, IntegersWrapAndDivideTowardsZero) {
  expect(Binary{Binary::add}, {integers(i8, {127, 1}), integers(i8, {1})}, integers(i8, {-128, 2}));
  expect(Binary{Binary::subtract}, {integers(u16, {0}), integers(u16, {1})}, integers(u16, {65535}));
  expect(Binary{Binary::multiply}, {integers(i64, {kHighest, 3}), integers(i64, {2})}, integers(i64, {-2, 6}));
  expect(Binary{Binary::divide}, {integers(i64, {-7, 7, 7, kLowest}), integers(i64, {2, -1, 0, -1})},
         integers(i64, {-3, -7, 0, kLowest}));
  expect(Binary{Binary::divide}, {integers(u64, {-1, 7}), integers(u64, {2, -1})}, integers(u64, {kHighest, 0}));
  expect(Binary{Binary::max}, {integers(u64, {-1}), integers(u64, {1})}, integers(u64, {-1}));
  const std::vector truths = {integers(boolean, {0, 0, 1, 1}), integers(boolean, {0, 1, 0, 1})};
  expect(Binary{Binary::min}, truths, integers(boolean, {0, 0, 0, 1}));
  expect(Binary{Binary::max}, truths, integers(boolean, {0, 1, 1, 1}));
  expect(Unary{Unary::abs}, {integers(i64, {-3, 4, kLowest})}, integers(i64, {3, 4, kLowest}));
  expect(Unary{Unary::sign}, {integers(i8, {-3, 0, 4})}, integers(i8, {-1, 0, 1}));
  expect(Unary{Unary::sign}, {integers(u64, {-1, 0})}, integers(u64, {1, 0}));
}

TEST_P(TypedOperators, ReduceIsExact) {
  const Tensor matrix = shaped({2, 3}, integers(i64, {kHighest, 1, -2, 5, 6, 7}));
  expect(Reduce{Reduce::sum, {1, 2}}, {matrix}, integers(i64, {kHighest - 1, 18}));
  expect(Reduce{Reduce::min, {0, 1}}, {matrix}, integers(i64, {5, 1, -2}));
  expect(Reduce{Reduce::product, {0, 1}}, {integers(u8, {16, 17})}, integers(u8, {16}));
  expect(Reduce{Reduce::max, {0, 1}}, {integers(u64, {3, -2, 1})}, integers(u64, {-2}));
  expect(Reduce{Reduce::min, {1, 2}}, {shaped({2, 2}, integers(boolean, {1, 1, 1, 0}))}, integers(boolean, {1, 0}));
}

TEST_P(TypedOperators, TopKPutsEarlierTiesFirstAndNanAboveEverything) {
  const Tensor line = reals({0, INFINITY, NAN, -0.0F, -NAN, 2});
  expect_top({0, 4, true}, line, reals({NAN, NAN, INFINITY, 2}), {2, 4, 1, 5});
  expect_top({0, 6, false}, line, reals({0, 0, 2, INFINITY, NAN, NAN}), {0, 3, 5, 1, 2, 4});
  expect_top({0, 1, true}, line, reals({NAN}), {2});
  expect_top({0, 1, false}, line, reals({0}), {0});
  const Tensor columns = shaped({2, 3}, reals({NAN, -1, NAN, INFINITY, -2, NAN}));
  expect_top({0, 1, true}, columns, reals({NAN, -1, NAN}), {0, 0, 0});
  expect_top({0, 1, false}, columns, reals({INFINITY, -2, NAN}), {1, 1, 0});
  expect_top({0, 2, true}, integers(u64, {5, -1, kHighest}), integers(u64, {-1, kHighest}), {1, 2});
  expect_top({0, 1, false}, integers(i64, {kLowest + 1, kLowest}), integers(i64, {kLowest}), {1});
}

TEST_P(TypedOperators, MovementKeepsEveryBit) {
  const Tensor matrix = shaped({2, 2}, integers(i64, {kHighest, 1, kLowest + 1, 3}));
  expect(Gather{1}, {matrix, integers(i64, {-1, 0, 0})},
         integers(i64, {1, kHighest, kHighest, 3, kLowest + 1, kLowest + 1}));
  expect(Transpose{{1, 0}}, {matrix}, integers(i64, {kHighest, kLowest + 1, 1, 3}));
  expect(Pad{{1}, {1}, -3}, {integers(i64, {kHighest})}, integers(i64, {-3, kHighest, -3}));
}

TEST_P(TypedOperators, ScatterAppliesItsUpdatesInOrder) {
  const Tensor places = integers(i64, {2, 0, -1});
  const std::vector<std::vector<float>> by_kind = {{5, 2, 6}, {6, 2, 13}, {5, 2, 72}, {5, 2, 6}, {1, 2, 3}};
  for (int kind = Scatter::replace; kind <= Scatter::min; ++kind) {
    const Scatter scatter{static_cast<Scatter::Kind>(kind)};
    expect(scatter, {reals({1, 2, 3}), places, reals({4, 5, 6})}, reals(by_kind[kind]));
    expect(scatter, {integers(i16, {1, 2, 3}), places, integers(i16, {4, 5, 6})}, reals(by_kind[kind]).as(i16));
  }
  expect(Scatter{Scatter::max}, {reals({NAN, 2, 3}), places, reals({NAN, 5, 6})}, reals({NAN, 2, NAN}));
  expect(Scatter{Scatter::add}, {integers(u8, {255, 2, 3}), places, integers(u8, {4, 5, 6})}, integers(u8, {4, 2, 13}));
  expect(Scatter{Scatter::add}, {integers(boolean, {0, 0, 1}), places, integers(boolean, {1, 0, 1})},
         integers(boolean, {0, 0, 1}));
}

TEST_P(TypedOperators, CumSumRunsEitherWayWithOrWithoutItsOwnTerm) {
  const Tensor line = integers(i64, {kHighest - 9, 1, 2, 3, 4});
  expect(CumSum{0}, {line}, integers(i64, {kHighest - 9, kHighest - 8, kHighest - 6, kHighest - 3, kLowest}));
  expect(CumSum{0, true, true}, {line}, integers(i64, {10, 9, 7, 4, 0}));
  const Tensor matrix = shaped({2, 2}, reals({1, 2, INFINITY, 4}));
  expect(CumSum{0, false, true}, {matrix}, reals({INFINITY, 6, INFINITY, 4}));
  expect(CumSum{1, true}, {matrix}, reals({0, 1, 0, INFINITY}));
}

TEST_P(TypedOperators, AnIndexOutOfRangeThrows) {
  for (const Index index : {Index{3}, Index{-4}, kLowest}) {
    const auto look_up = [&] { compute(Gather{0}, {reals({1, 2, 3}), integers(i64, {0, index})}); };
    EXPECT_THAT(input_error(look_up), HasSubstr(fmt::format("index {} is outside an axis of 3", index)));
    const auto update = [&] { compute(Scatter(), {reals({1, 2, 3}), integers(i64, {index}), reals({4})}); };
    EXPECT_THAT(input_error(update), HasSubstr("outside an axis of 3"));
  }
}

INSTANTIATE_TEST_SUITE_P(All, TypedOperators, testing::Values("reference", "simd"),
                         [](const auto& test) { return test.param; });

// simd must equal reference, on each instruction set and in each placement.
class TypedKernels : public testing::TestWithParam<std::int64_t> {
 protected:
  void SetUp() override { hwy::SetSupportedTargetsForTest(GetParam()); }
  void TearDown() override { hwy::SetSupportedTargetsForTest(0); }

  void check(const KernelCase& work) {
    const Problem& problem = work.problem;
    const Placement placement{random_.pick({Layout::channels_first, Layout::channels_last}),
                              random_.pick<Index>({0, 0, 5}), random_.one_in(2)};
    const std::vector<Tensor> actual = outputs_of(simd_, work, random_.one_in(2) ? alone_ : shared_, placement);
    const std::vector<Tensor> expected = reference_outputs(work);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_TRUE(are_same(actual[i], expected[i]))
          << fmt::format("output {} of {} on {} of {} and {}, {}, gap {}", i, problem.text(),
                         problem.input_encoding(0).text(), shape_text(problem.inputs[0]),
                         shape_text(problem.inputs.back()), layout_name(placement.arriving), placement.pixel_gap);
    }
  }

  // The real tensors are stored in f32 and then in each of `lower`.
  void check(const Op& op, const std::vector<Shape>& shapes, const std::vector<DataType>& types,
             const std::vector<Precision>& lower = {Precision::f16}) {
    const Problem problem = make_typed_problem(op, shapes, types);
    std::vector problems = {problem};
    if (problem.at(Precision::f16).precision == Precision::f16) {
      for (const Precision precision : lower) problems.push_back(problem.at(precision));
    }
    for (const Problem& one : problems) {
      const KernelCase work = seeded_case(one, false);
      check(work);
      if (!work.parameters.constant_inputs.empty()) check(with_computed_indices(work));
    }
  }

  // From a fraction of a vector to several chunks.
  Shape random_image() {
    return {random_.between(1, 2), random_.pick<Index>({1, 2, 3, 8, 21, 38}), random_.between(1, 7),
            random_.between(1, 11)};
  }

  Shape broadcast(Shape shape) {
    for (Index& extent : shape) extent = random_.one_in(4) ? 1 : extent;
    return shape;
  }

  const std::vector<Precision> both_ = {Precision::f16, Precision::int8};
  const Provider& simd_ = find_provider("simd");
  Runtime alone_{simd_, 1};
  Runtime shared_{simd_, 3};
  RandomGenerator random_{static_cast<std::uint64_t>(GetParam() + GTEST_FLAG_GET(random_seed))};
};

TEST_P(TypedKernels, CastBetweenAllTypes) {
  for (const DataType from : kLogicalTypes) {
    for (const DataType to : {f32, f16, bf16, f64, i8, u8, i16, u16, i32, u32, i64, u64, boolean}) {
      check(Cast{to}, {random_image()}, {from});
    }
  }
}

TEST_P(TypedKernels, CompareAndWhere) {
  for (const DataType type : kLogicalTypes) {
    for (int kind = Compare::equal; kind <= Compare::greater_equal; ++kind) {
      const Shape image = random_image();
      check(Compare{static_cast<Compare::Kind>(kind)}, {broadcast(image), broadcast(image)}, {type, type}, both_);
      check(Where(), {broadcast(image), broadcast(image), broadcast(image)}, {boolean, type, type}, both_);
    }
  }
  check(Where(), {{}, {}, {}}, {boolean, i64, i64});
  check(Where(), {{1, 1, 2500}, {3, 4, 2500}, {3, 1, 1}}, {boolean, f32, f32});
  check(Compare{Compare::less}, {{9000, 3}, {1, 3}}, {f32, f32});
}

TEST_P(TypedKernels, Arithmetic) {
  for (const DataType type : kLogicalTypes) {
    const Shape image = random_image();
    if (type != boolean) {
      for (const bool truncated : {false, true}) check(Modulo{truncated}, {image, broadcast(image)}, {type, type});
    }
    if (type == f32) continue;
    for (int kind = type == boolean ? Binary::max : Binary::add; kind <= Binary::min; ++kind) {
      check(Binary{static_cast<Binary::Kind>(kind)}, {broadcast(image), broadcast(image)}, {type, type});
    }
    for (const Reduce::Kind kind : {Reduce::max, Reduce::min, Reduce::sum, Reduce::product}) {
      if (type == boolean && kind != Reduce::max && kind != Reduce::min) continue;
      const Index begin = random_.between(0, 3);
      check(Reduce{kind, {begin, random_.between(begin + 1, 4)}}, {image}, {type});
    }
    if (type == boolean) continue;
    for (const Unary::Kind kind : {Unary::abs, Unary::sign}) check(Unary{kind}, {image}, {type});
  }
  for (const Index axis : {0, 1}) check(Reduce{Reduce::sum, {axis, axis + 1}}, {{11, 2501}}, {i32});
}

TEST_P(TypedKernels, TopKAlongEachAxis) {
  for (int i = 0; i < 60; ++i) {
    const DataType type = i % 2 == 0 ? f32 : kLogicalTypes.at(i / 2 % kLogicalTypes.size());
    const Shape image = random_image();
    const Index axis = random_.pick<Index>({0, 1, 1, 1, 2, 3});
    const Index count = random_.one_in(2) ? 1 : random_.between(1, image[axis]);
    check(TopK{axis, count, random_.one_in(2)}, {image}, {type}, both_);  // int8 makes many ties
  }
  for (const Index axis : {0, 1}) {
    for (const Index count : {1, 3}) check(TopK{axis, count}, {{11, 2501}}, {f32});
  }
}

TEST_P(TypedKernels, GatherByConstantAndComputedIndices) {
  for (const DataType type : kLogicalTypes) {
    for (Index axis = 0; axis < 4; ++axis) {
      check(Gather{axis}, {random_image(), {random_.between(1, 9)}}, {type, i64}, both_);
    }
  }
  check(Gather{0}, {{50, 70}, {400}}, {f32, i64}, both_);
  check(Gather{1}, {{7, 50}, {4000}}, {u16, i64});
}

TEST_P(TypedKernels, ScatterAndCumSum) {
  for (const DataType type : kLogicalTypes) {
    const Shape image = random_image();
    Shape updates = image;
    updates[0] = 3;
    check(Scatter{static_cast<Scatter::Kind>(random_.between(0, Scatter::min))}, {image, {3}, updates},
          {type, i64, type});
    if (type == f32 || type == boolean) continue;  // real sums depend on their order
    check(CumSum{random_.between(0, 3), random_.one_in(2), random_.one_in(2)}, {image}, {type});
  }
  check(Scatter{Scatter::add}, {{2, 1100}, {3}, {3, 1100}}, {i32, i64, i32});
  check(CumSum{0}, {{3, 600}}, {u16});
}

TEST_P(TypedKernels, Movement) {
  for (const DataType type : kLogicalTypes) {
    Shape image = random_image();
    image[1] *= 2;
    const Index axis = random_.between(0, 3);
    check(Shuffle{2}, {image}, {type});
    check(DepthToSpace{{1, 2}}, {image}, {type});
    check(Concat{axis}, {image, image}, {type, type});
    check(Slice{axis, image[axis] - 1, divide_up(image[axis], 2), -1}, {image}, {type});
    check(Pad{{0, 1, 1, 0}, {0, 0, 2, 2}, -3}, {image}, {type});
    check(Transpose{{3, 1, 0, 2}}, {image}, {type});
    check(Convert{Layout::channels_first, Layout::channels_last}, {image}, {type});
    check(Convert{Layout::channels_last, Layout::channels_first}, {image}, {type});
  }
}

INSTANTIATE_TEST_SUITE_P(Simd, TypedKernels, testing::ValuesIn(hwy::SupportedAndGeneratedTargets()),
                         [](const auto& target) { return hwy::TargetName(target.param); });

TEST(SimdTypedKernels, FollowAChannelsLastInput) {
  const Provider& simd = find_provider("simd");
  const Runtime runtime(simd, 1);
  const Shape image = {1, 5, 3, 3};
  for (const Problem& problem : {make_problem(TopK{1}, {image}), make_problem(Compare(), {image, image}),
                                 make_typed_problem(Cast{f32}, {image}, {u8}),
                                 make_typed_problem(Where(), {image, image, image}, {boolean, f32, f32})}) {
    const KernelPtr kernel = prepare_case(simd, seeded_case(problem, false), runtime, Layout::channels_last);
    EXPECT_THAT(kernel->traits().inputs, testing::Each(Layout::channels_last)) << problem.text();
  }
}

// What few providers have. The rest must decline it, and not compute something else.
class RareProblems : public testing::TestWithParam<std::string> {};

TEST_P(RareProblems, AreDeclinedOrRight) {
  const Shape image = {1, 4, 3, 5};
  const Shape channels = {1, 4, 1, 1};
  const Epilogue shortcut = {{PostOp::activate, Activation::relu()}, {PostOp::add}};
  Problem scaled = make_problem(Conv{4}, {image}, {{PostOp::multiply}});
  scaled.inputs[1] = channels;
  Problem shifted = make_problem(Conv{4}, {image}, {{PostOp::add}});
  shifted.inputs[1] = channels;
  const std::vector<Problem> problems = {make_problem(Cast{bf16}, {image}),
                                         make_problem(Modulo(), {image, image}),
                                         make_problem(Compare{Compare::less}, {image, image}),
                                         make_problem(TopK{1, 2}, {image}),
                                         make_problem(Gather{1}, {image, {6}}),
                                         make_problem(Scatter{Scatter::add}, {{5, 4}, {3}, {3, 4}}),
                                         make_problem(CumSum{3}, {image}),
                                         make_typed_problem(Where(), {image, image, image}, {boolean, f32, f32}),
                                         make_typed_problem(Binary{Binary::add}, {image, image}, {i32, i32}),
                                         make_typed_problem(Concat{1}, {image, image}, {u8, u8}),
                                         make_problem(LayerNorm{1}, {image, channels}),
                                         make_problem(GroupNorm{2}, {image}),
                                         make_problem(Attention{4, 4}, {image, image, image}),
                                         make_problem(Conv{4}, {image}, shortcut),
                                         make_problem(Conv{4, square_window(3, 1, 1), 4}, {image}, shortcut),
                                         make_problem(Gemm{4}, {{3, 5}}, shortcut),
                                         scaled,
                                         shifted};
  const Provider& provider = find_provider(GetParam());
  const Runtime runtime(provider, 1, {.device = device_under_test()});
  for (const Problem& in_f32 : problems) {
    for (const Precision precision : {Precision::f32, Precision::f16}) {
      if (std::ranges::count(provider.precisions, precision) == 0) continue;
      const KernelCase work = with_computed_indices(seeded_case(in_f32.at(precision), true));
      SCOPED_TRACE(fmt::format("{} in {}", in_f32.text(), precision_name(precision)));
      try {
        const StandaloneKernel standalone(provider, work, runtime);
        EXPECT_LE(relative_error(standalone.run_guarded().values, reference_output(work).values),
                  kernel_tolerance(work.problem, standalone.kernel().traits()));
      } catch (const Unsupported& reason) {
        EXPECT_FALSE(must_accept(provider, work, Placement().arriving)) << "declined: " << reason.what();
      }
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, RareProblems, testing::ValuesIn(available_providers()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace ridge
