#include "graphs/execution/executor.h"
#include "graphs/ir/builder.h"
#include "graphs/ir/inspection.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/core/model.h"
#include "models/data/seeded_inputs.h"
#include "models/data/synthetic.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

class Passes : public testing::Test {
 protected:
  ValueId conv(ValueId x) { return builder_.add(Conv{4, square_window(3, 1, 1)}, {x}); }
  ValueId relu(ValueId x) { return builder_.activate(x, Activation::relu()); }
  static Constant values(std::uint64_t seed) { return Constant::seeded({4}, seed, 0.5F, 1); }

  // The operators that are left, once it is seen that the outputs have not changed.
  std::vector<std::string> optimized(const std::vector<ValueId>& outputs) {
    for (const ValueId output : outputs) builder_.output("out", output);
    Graph graph = builder_.finish();
    synthesize_weights(graph);
    const Graph result = optimize(graph);
    const auto run = [](const Graph& g) { return evaluate(g, find_provider("reference"), 1, seeded_inputs(g)); };
    for (std::size_t i = 0; i < outputs.size(); ++i)
      EXPECT_LT(relative_error(run(result)[i].values, run(graph)[i].values), 1e-5);
    std::vector<std::string> texts;
    for (const Node& node : result.nodes) {
      texts.push_back(std::holds_alternative<Conv>(node.op) ? "conv" + result.problem(node).text().substr(kConvText)
                                                            : result.problem(node).text());
    }
    return texts;
  }

  static constexpr std::size_t kConvText = std::string_view("conv kernel=3x3 pad=1,1x1,1").size();
  Builder builder_;
  ValueId x_ = builder_.input("x", {2, 4, 4, 4});
};

TEST_F(Passes, FoldBatchNormAndScaleThenFuseResidualAndActivation) {
  ValueId y = builder_.batch_norm(conv(x_), {values(1), values(2), values(3), values(4), 1e-5F});
  y = builder_.per_channel(Binary::subtract, builder_.with_scalar(Binary::divide, y, 3), values(5));
  EXPECT_THAT(optimized({relu(builder_.binary(Binary::add, x_, y))}), ElementsAre("conv +residual +relu"));
}

TEST_F(Passes, FuseIntoTheLaterOfTwoConvolutions) {
  const ValueId first = conv(x_);
  const ValueId second = conv(relu(conv(x_)));
  EXPECT_THAT(optimized({builder_.binary(Binary::add, first, second)}),
              ElementsAre("conv", "conv +relu", "conv +residual"));
}

TEST_F(Passes, LeaveAValueThatSomethingElseReads) {
  const ValueId y = conv(x_);
  EXPECT_THAT(optimized({relu(y), y}), ElementsAre("conv", "activation relu"));
}

TEST_F(Passes, DoNotMoveArithmeticAcrossAnActivation) {
  const ValueId y = builder_.with_scalar(Binary::multiply, relu(conv(x_)), -2);
  EXPECT_THAT(optimized({builder_.binary(Binary::add, relu(conv(y)), x_)}),
              ElementsAre("conv +relu", "binary multiply", "conv +relu", "binary add"));
}

TEST_F(Passes, FoldOnlyWhatVariesByChannel) {
  const ValueId along_width = builder_.binary(Binary::multiply, conv(x_), builder_.constant(values(1)));
  const ValueId reversed =
      builder_.binary(Binary::subtract, builder_.constant(Constant::filled({}, 1)), conv(along_width));
  EXPECT_THAT(optimized({reversed}), ElementsAre("conv", "binary multiply", "conv", "binary subtract"));
}

TEST_F(Passes, FoldConstantsAndDropDeadLayers) {
  conv(x_);
  const ValueId known = builder_.activate(builder_.constant(values(1)), {Activation::exp});
  EXPECT_THAT(optimized({builder_.binary(Binary::max, x_, known)}), ElementsAre("binary max"));
}

TEST_F(Passes, RecogniseAChannelShuffle) {
  const ValueId swapped = builder_.add(Transpose{{0, 2, 1, 3, 4}}, {builder_.reshape(x_, {2, 2, 2, 4, 4})});
  EXPECT_THAT(optimized({builder_.reshape(swapped, {2, 4, 4, 4})}), ElementsAre("shuffle groups=2"));
}

// `ridge dump` finds a fused group's tensors in the graph as it was before the passes.
TEST_F(Passes, KeepTheValueThatAnExpandedLayerMakes) {
  const ValueId y = builder_.add(Deconv{4, square_window(2, 2)}, {x_}, {Constant::seeded({4, 4, 2, 2}, 1, 1)});
  builder_.output("out", y);
  EXPECT_EQ(optimize(builder_.finish()).outputs[0].value, y);
}

TEST_F(Passes, VerifyCatchesABrokenGraph) {
  builder_.output("out", relu(relu(x_)));
  Graph graph = builder_.finish();
  Graph reordered = graph;
  std::swap(reordered.nodes[0], reordered.nodes[1]);
  EXPECT_THROW(verify(reordered), std::logic_error);
  graph.values.back().shape[1] = 5;
  EXPECT_THROW(verify(graph), std::logic_error);
}

}  // namespace
}  // namespace ridge
