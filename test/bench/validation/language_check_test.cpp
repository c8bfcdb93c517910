#include "bench/validation/language_check.h"

#include "graphs/execution/lowering.h"
#include "kernels/providers/registry.h"
#include "models/language/decoder_graph.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/language_models.h"

namespace ridge {
namespace {

class LanguageCheck : public testing::TestWithParam<Precision> {
 protected:
  // `slip` is added to the position of each step.
  AccuracyCheck check_with(const std::function<void(Graph&)>& fault, Index slip = 0) const {
    const Provider& simd = find_provider("simd");
    Graph graph = with_decoder_graph(model_, {.sizes = sizes_for({kCheckedPrompt}, simd)}).graph;
    fault(graph);
    Executor executor(lower(graph, simd, 2));
    const std::vector<Tensor> tokens = checked_tokens(model_.vocabulary);
    Tensor logits = decode_checked_tokens(executor, tokens[0], tokens[1]);
    Decoder decoder(executor);
    decoder.feed(tokens[0].integers, 0);
    for (Index step = 0; slip != 0 && step < kCheckedSteps; ++step) {
      decoder.feed({&tokens[1].integers[step], 1}, kCheckedPrompt + step + slip);
      std::ranges::copy(executor.outputs()[0].values, &logits.values[(1 + step) * model_.vocabulary]);
    }
    return check_logits(logits, reference_logits(model_));
  }

  TemporaryFolder folder_;
  ScopedVariable cache_{"RIDGE_CACHE_DIR", folder_.path()};
  LanguageModel model_ = tiny_language_model(GetParam());
};

TEST_P(LanguageCheck, PassesSimd) {
  const AccuracyCheck found = check_with([](Graph&) {});
  EXPECT_LT(found.worst.ratio_to_limit, 0.6) << found.worst.text;
}

TEST_P(LanguageCheck, FailsAWrongPlaceInTheCache) {
  EXPECT_THAT(check_with([](Graph&) {}, -1).text(), HasSubstr("of generation"));
}

TEST_P(LanguageCheck, FailsARotationOfTheWrongPairs) {
  const auto pair_halves = [](Graph& graph) {
    for (Node& node : graph.nodes) {
      if (auto* attention = std::get_if<CachedAttention>(&node.op)) attention->interleaved = false;
    }
  };
  EXPECT_FALSE(check_with(pair_halves).holds());
}

TEST_P(LanguageCheck, FailsStepsThatAreRotatedOnePositionShort) {
  const auto turn_steps_back = [](Graph& graph) {
    const auto is_attention = [](const Node& node) { return std::holds_alternative<CachedAttention>(node.op); };
    Constant& angles =
        graph.values[std::ranges::find_if(graph.nodes, is_attention)->inputs[CachedAttention::kAnglesInput]]
            .constant.value();
    Tensor table = angles.tensor();
    std::shift_right(table.values.begin() + (kCheckedPrompt - 1) * table.shape[1], table.values.end(), table.shape[1]);
    angles = Constant(table);
  };
  EXPECT_THAT(check_with(turn_steps_back).text(), HasSubstr("of generation"));
}

INSTANTIATE_TEST_SUITE_P(All, LanguageCheck,
                         testing::Values(Precision::f32, Precision::f16, Precision::bf16, Precision::q8_0,
                                         Precision::q4_k_m),
                         [](const auto& test) { return std::string(precision_name(test.param)); });

}  // namespace
}  // namespace ridge
