#include "graphs/ir/recurrent.h"

#include <hwy/targets.h>

#include <cmath>

#include "graphs/execution/lowering.h"
#include "graphs/passes/decompose.h"
#include "graphs/passes/optimize.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "support/error.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/random.h"
#include "test/kernels/ops/patterned.h"

namespace ridge::onnx_text {
namespace {

// `x` is [steps, batch, features].
KernelCase recurrent_case(const Recurrent& op, const Shape& x, Index hidden, bool has_peepholes = false) {
  const Index columns = op.gates() * hidden;
  std::vector<Shape> shapes = {x, {columns, x[2]}, {columns, hidden}, {2, columns}, {op.states(), x[1], hidden}};
  if (has_peepholes) shapes.push_back({3, hidden});
  KernelCase work = seeded_case(make_problem(op, shapes), false);
  for (std::size_t i = 1; i < shapes.size(); ++i) {
    if (i == 4) continue;
    const Constant weights =
        Constant::seeded(shapes[i], i, i < 3 ? 1 / std::sqrt(static_cast<float>(shapes[i][1])) : 1);
    work.parameters.constant_inputs[i] = weights;
    work.inputs[i] = weights.tensor();
  }
  return work;
}

KernelCase random_recurrent_case(RandomGenerator& random) {
  Recurrent op{.kind = random.pick({Recurrent::rnn, Recurrent::gru, Recurrent::lstm}), .reverse = random.one_in(2)};
  if (random.one_in(3)) op.clip = 0.75F;
  if (random.one_in(3)) op.activations = {random.activation(), random.activation(), random.activation()};
  op.resets_after_product = op.kind == Recurrent::gru && random.one_in(2);
  op.couples_gates = op.kind == Recurrent::lstm && random.one_in(3);
  const Shape x = {random.between(1, 4), random.pick<Index>({1, 1, 2, 7}), random.between(1, 9)};
  const auto hidden = random.pick<Index>({3, 8, 17, 49});
  return recurrent_case(op, x, hidden, op.kind == Recurrent::lstm && random.one_in(2));
}

void expect_simd_matches(const KernelCase& work, const Tensor& expected, const Runtime& runtime) {
  const Tensor actual = StandaloneKernel(find_provider("simd"), work, runtime).run_guarded();
  EXPECT_LE(relative_error(actual.values, expected.values), kKernelTolerance)
      << work.problem.text() << " to " << shape_text(expected.shape);
}

TEST(RecurrentKernel, MatchesReferenceOnEveryInstructionSet) {
  RandomGenerator random(1);
  const Runtime runtime(find_provider("simd"), 1);
  for (const std::int64_t target : hwy::SupportedAndGeneratedTargets()) {
    hwy::SetSupportedTargetsForTest(target);
    for (int i = 0; i < 40; ++i) {
      const KernelCase work = random_recurrent_case(random);
      expect_simd_matches(work, reference_output(work), runtime);
    }
  }
  hwy::SetSupportedTargetsForTest(0);
}

TEST(RecurrentKernel, ThreadsShareItemsOrUnits) {
  const Runtime runtime(find_provider("simd"), 3);
  for (const Recurrent& op : {Recurrent{Recurrent::lstm, true}, Recurrent{Recurrent::gru},
                              Recurrent{.kind = Recurrent::gru, .resets_after_product = true}}) {
    for (const KernelCase& work : {recurrent_case(op, {3, 14, 2}, 50), recurrent_case(op, {3, 1, 2}, 403)}) {
      expect_simd_matches(work, reference_output(work), runtime);
    }
  }
}

TEST(RecurrentKernel, TanhKeepsItsPrecisionNearZero) {
  KernelCase work = recurrent_case({Recurrent::rnn}, {1, 24, 1}, 1);
  for (const std::size_t i : {1, 2, 3}) {
    work.parameters.constant_inputs[i] = Constant::filled(work.problem.inputs[i], i == 1 ? 1 : 0);
  }
  std::vector<float>& x = work.inputs[0].values;
  for (int i = 0; i < 24; ++i) x[i] = std::ldexp(i % 2 == 0 ? 1.01F : -0.99F, i - 16);
  const Runtime runtime(find_provider("simd"), 1);
  const Tensor y = StandaloneKernel(find_provider("simd"), work, runtime).run_guarded();
  for (int i = 0; i < 24; ++i) EXPECT_NEAR(y.values[i] / std::tanh(x[i]), 1, 3e-6) << x[i];
}

TEST(RecurrentKernel, DeclinesWeightsThatVary) {
  KernelCase work = recurrent_case({}, {2, 1, 3}, 4);
  work.parameters.constant_inputs.erase(2);
  const Runtime runtime(find_provider("simd"), 1);
  EXPECT_THROW(prepare_case(find_provider("simd"), work, runtime), Unsupported);
}

TEST(RecurrentLayer, SplitsAndJoinsConstants) {
  const std::vector<Constant> gates = split_evenly(Constant(Tensor{{3, 2}, {1, 2, 3, 4, 5, 6}}), 3);
  std::vector<float> middle(4);
  end_to_end({gates[2], gates[0], gates[1]}).read(1, middle);
  EXPECT_THAT(middle, ElementsAre(6, 1, 2, 3));
  EXPECT_TRUE(end_to_end({gates[0], split_evenly(Constant(Shape{4}), 2)[1]}).is_placeholder());
}

// The expected values are ONNX Runtime's.
class OnnxRecurrent : public Onnx {
 protected:
  static std::string direction(const std::string& name) { return attribute("direction", "s: '" + name + "'"); }

  // From `x` as [batch, steps, features], which is how a model with a batch has it.
  static std::string layer(const std::string& type, std::vector<std::string> operands, const std::string& output,
                           const std::string& more) {
    operands.insert(operands.begin(), "t");
    return node("Transpose", {"x"}, "t", ints("perm", {1, 0, 2})) + node(type, operands, output, more);
  }

  // `outputs` follows the first.
  static std::string lstm(const std::string& first, const std::string& outputs = "") {
    return stored_pattern('w', {2, 8, 3}) + stored_pattern('r', {2, 8, 2}) + stored_pattern('b', {2, 16}) +
           stored_pattern('h', {2, 1, 2}) + stored_pattern('c', {2, 1, 2}) + stored_pattern('p', {2, 6}) +
           layer("LSTM", {"w", "r", "b", "", "h", "c", "p"}, first,
                 outputs + direction("bidirectional") + attribute("clip", "f: 0.75"));
  }

  void expect_output(const std::string& body, const std::vector<float>& expected, Index batch = 1) const {
    const Graph graph = load({1, 2, 3}, body, 14, batch).graph;
    Tensor x{{batch, 2, 3}};
    for (Index i = 0; i < batch; ++i) std::ranges::copy(patterned('x', {6}).values, std::back_inserter(x.values));
    EXPECT_THAT(evaluate_on("reference", graph, {x})[0].values, near(expected));
    EXPECT_THAT(evaluate_on("simd", optimize(graph), {x})[0].values, near(expected));
    EXPECT_THAT(evaluate_on("simd", optimize(decompose_composites(graph)), {x})[0].values, near(expected));
  }
};

TEST_F(OnnxRecurrent, LstmWithEveryOperand) {
  expect_output(lstm("y"),
                {-0.224188F, 0.050873F, 0.230362F, -0.130412F, -0.341801F, 0.058029F, 0.291315F, -0.063364F});
  expect_output(lstm("", "output: 'y' "), {-0.341801F, 0.058029F, 0.230362F, -0.130412F});
  expect_output(lstm("", "output: ['', 'y'] "), {-0.553656F, 0.162189F, 0.479898F, -0.308859F});
  const Plan plan = lower(optimize(load({1, 2, 3}, lstm("y")).graph), find_provider("simd"), 1);
  EXPECT_THAT(operators_of(plan), Contains("recurrent").Times(2));
}

TEST_F(OnnxRecurrent, ConstantStatesFollowTheBatch) {
  expect_output(lstm("", "output: 'y' "),
                {-0.341801F, 0.058029F, -0.341801F, 0.058029F, 0.230362F, -0.130412F, 0.230362F, -0.130412F}, 2);
}

TEST_F(OnnxRecurrent, GruResetsBeforeOrAfterTheProduct) {
  const auto gru = [](const char* after) {
    return stored_pattern('w', {1, 6, 3}) + stored_pattern('r', {1, 6, 2}) + stored_pattern('b', {1, 12}) +
           layer("GRU", {"w", "r", "b"}, "y",
                 direction("reverse") + attribute("linear_before_reset", after) +
                     attribute("activations", "strings: ['HardSigmoid', 'LeakyRelu']") +
                     attribute("activation_alpha", "floats: [0.25, 0.5]"));
  };
  expect_output(gru("i: 0"), {-0.210078F, 0.268196F, -0.153328F, 0.161865F});
  expect_output(gru("i: 1"), {-0.184132F, 0.138589F, -0.139790F, 0.098539F});
}

TEST_F(OnnxRecurrent, EachDirectionHasItsActivation) {
  expect_output(stored_pattern('w', {2, 2, 3}) + stored_pattern('r', {2, 2, 2}) +
                    layer("RNN", {"w", "r"}, "y",
                          direction("bidirectional") + attribute("activations", "strings: ['Relu', 'Tanh']")),
                {0.382812F, 0.359375F, 0.157404F, 0.096348F, 0.533691F, 0.656250F, 0.405060F, -0.259549F});
}

TEST_F(OnnxRecurrent, NamesWhatItLacks) {
  const auto error = [&](Index length, const std::string& more) {
    const std::string body = stored_pattern('w', {1, 2, 3}) + stored_pattern('r', {1, 2, 2}) +
                             coded("n", 6, {1}, {length}) + layer("RNN", {"w", "r", "", "n"}, "y", more);
    return input_error([&] { load({1, 2, 3}, body); });
  };
  EXPECT_THAT(error(1, ""), HasSubstr("sequence_lens"));
  EXPECT_THAT(error(2, attribute("activations", "strings: 'Softsign'")), HasSubstr("activation 'Softsign'"));
  EXPECT_THAT(error(2, direction("bidirectional")), HasSubstr("does not fit 2 directions"));
}

}  // namespace
}  // namespace ridge::onnx_text
