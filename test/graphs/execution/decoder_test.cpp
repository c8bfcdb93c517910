#include "graphs/execution/decoder.h"

#include "graphs/execution/lowering.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/language/decoder_graph.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/language_models.h"

namespace ridge {
namespace {

class Decoding : public testing::TestWithParam<std::string> {
 protected:
  static Executor plan_for(const std::string& provider, Index tokens) {
    const ModelOptions options{.sizes = {.dims = {{kTokensDim, tokens}, {kContextDim, 40}}}};
    return Executor(
        lower(optimize(with_decoder_graph(tiny_language_model(), options).graph), find_provider(provider), 2));
  }

  const Shape tokens_ = {5, 299, 17, 5, 0, 123, 77, 5, 299, 17, 250, 31, 8, 8, 8, 190, 64, 2, 101, 45, 13};
};

TEST_P(Decoding, AnyCutOfASequenceGivesTheSameLogits) {
  Executor whole = plan_for("reference", std::ssize(tokens_));
  whole.set_inputs({Tensor::of_integers({1, std::ssize(tokens_)}, DataType::i64, tokens_)});
  whole.run();
  Executor executor = plan_for(GetParam(), 8);
  Decoder decoder(executor);
  const std::span all(tokens_);
  decoder.feed(all.first(11), 0);
  decoder.feed(all.first(5), 11);  // a wrong turn, which is then taken back
  decoder.feed(all.subspan(11, 1), 11);
  decoder.feed(all.subspan(12), 12);
  EXPECT_LE(relative_error(executor.outputs()[0].values, whole.outputs()[0].values), 1e-4);
}

INSTANTIATE_TEST_SUITE_P(Providers, Decoding, testing::ValuesIn(available_providers()),
                         [](const auto& test) { return test.param; });

TEST_F(Decoding, RefusesAGapATokenOutsideTheVocabularyAndAFullCache) {
  Executor executor = plan_for("simd", 8);
  Decoder decoder(executor);
  EXPECT_THAT(input_error([&] { decoder.feed(tokens_, 1); }), HasSubstr("not within the 0 tokens"));
  EXPECT_THAT(input_error([&] { decoder.feed(Shape{300}, 0); }), HasSubstr("300"));
  decoder.feed(tokens_, 0);
  EXPECT_THAT(input_error([&] { decoder.feed(tokens_, 21); }), HasSubstr("42 tokens do not fit in a context of 40"));
}

}  // namespace
}  // namespace ridge
