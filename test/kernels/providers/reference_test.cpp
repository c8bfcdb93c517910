#include <cmath>

#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

// Every other provider is held to reference, so reference is held to values worked out by hand.
std::vector<float> compute(const Op& op, const std::vector<Tensor>& inputs, const std::vector<float>& weights = {},
                           const std::vector<float>& bias = {}, const Epilogue& epilogue = {}) {
  std::vector<Shape> shapes;
  for (std::size_t i = 0; i < inputs.size() - operand_count(epilogue); ++i) shapes.push_back(inputs[i].shape);
  KernelCase work{make_problem(op, shapes, epilogue), {}, inputs};
  for (std::size_t i = shapes.size(); i < inputs.size(); ++i) work.problem.inputs[i] = inputs[i].shape;
  if (!weights.empty()) work.parameters.weights = Constant(Tensor{weight_shape(op, shapes[0]), weights});
  if (!bias.empty()) work.parameters.bias = Constant(Tensor{{std::ssize(bias)}, bias});
  return reference_output(work).values;
}

TEST(Reference, ConvolvesWithStrideDilationAndPadding) {
  const Tensor image{{1, 1, 3, 3}, {1, 2, 3, 4, 5, 6, 7, 8, 9}};
  const std::vector<float> filter = {1, 10, 100, 1000};
  EXPECT_THAT(compute(Conv{1, square_window(2)}, {image}, filter), ElementsAre(5421, 6532, 8754, 9865));
  EXPECT_THAT(compute(Conv{1, square_window(2, 2, 1)}, {image}, filter), ElementsAre(1000, 3200, 7040, 9865));
  EXPECT_THAT(compute(Conv{1, {Slide{2, 1, 2}, Slide{2, 1, 2}}}, {image}, filter, {0.5}), ElementsAre(9731.5));
}

TEST(Reference, TellsGroupsFromDepthwiseWithAMultiplier) {
  EXPECT_THAT(compute(Conv{2, {}, 2}, {{{1, 4, 1, 1}, {1, 2, 3, 4}}}, {1, 10, 100, 1000}), ElementsAre(21, 4300));
  EXPECT_THAT(compute(Conv{4, {}, 2}, {{{1, 2, 1, 1}, {1, 2}}}, {1, 10, 100, 1000}), ElementsAre(1, 10, 200, 2000));
}

TEST(Reference, AddsTheResidualBeforeTheActivation) {
  EXPECT_THAT(compute(Gemm{2}, {{{1, 2}, {1, 2}}, {{1, 2}, {-10, 10}}}, {1, 1, -1, -1}, {1, 1},
                      BasicEpilogue{true, Activation::relu()}.list()),
              ElementsAre(0, 8));
}

TEST(Reference, AppliesPostOpsInOrderAndBroadcastsTheirOperands) {
  const Epilogue epilogue = {{PostOp::activate, {Activation::leaky, 0.5F}},
                             {PostOp::multiply},
                             {PostOp::add},
                             {PostOp::activate, Activation::relu()}};
  const Tensor rows{{2, 2}, {1, 2, 3, 4}};
  const Tensor by_column{{1, 2}, {2, 4}};
  const Tensor by_row{{2, 1}, {1, 20}};
  EXPECT_THAT(compute(Gemm{2}, {rows, by_column, by_row}, {1, 1, -1, -1}, {}, epilogue), ElementsAre(7, 0, 34, 6));
  const Tensor image{{1, 1, 1, 2}, {1, 3}};
  const Tensor by_channel{{1, 2, 1, 1}, {2, 4}};
  const Tensor by_pixel{{1, 1, 1, 2}, {3, 10}};
  EXPECT_THAT(compute(Conv{2}, {image, by_channel, by_pixel}, {1, -1}, {}, epilogue), ElementsAre(5, 16, 1, 4));
}

TEST(Reference, AveragesCountPaddingOnlyIfAsked) {
  const Tensor ones{{1, 1, 2, 2}, {1, 1, 1, 1}};
  EXPECT_FLOAT_EQ(compute(Pool{Pool::average, square_window(3, 1, 1), true}, {ones})[0], 4.0F / 9);
  EXPECT_FLOAT_EQ(compute(Pool{Pool::average, square_window(3, 1, 1), false}, {ones})[0], 1);
  const Pool ceil_mode{Pool::average, {Slide{}, Slide{3, 2, 1, 1, 2}}, true, {0, 1}};
  EXPECT_THAT(compute(ceil_mode, {{{1, 1, 1, 4}, {1, 1, 1, 1}}}), near({2.0F / 3, 1, 0.5}));
}

TEST(Reference, MaximaIgnorePadding) {
  EXPECT_THAT(compute(Pool{Pool::max, {Slide{}, Slide{2, 2, 1, 1, 0}}}, {{{1, 1, 1, 3}, {-1, -3, -2}}}),
              ElementsAre(-1, -2));
}

TEST(Reference, Normalises) {
  EXPECT_THAT(compute(Lrn{3, 3, 0.5, 4}, {{{1, 3, 1, 1}, {1, 2, 4}}}), near({1.0F / 3, 0.4F, 4 / std::sqrt(24.0F)}));
  EXPECT_THAT(compute(Softmax{0}, {{{2, 2}, {0, 1000, std::log(3.0F), 1000}}}), near({0.25, 0.5, 0.75, 0.5}));
}

TEST(Reference, NormalisesLayersAndGroups) {
  const Tensor rows{{2, 2}, {1, 3, 30, 10}};
  const Tensor scale{{1, 2}, {2, 3}};
  const Tensor shift{{1, 2}, {1, -1}};
  EXPECT_THAT(compute(LayerNorm{1, 0}, {rows, scale, shift}), near({-1, 2, 3, -4}));
  EXPECT_THAT(compute(LayerNorm{1, 3}, {Tensor{{1, 2}, {1, 3}}, scale}), near({-1, 1.5}));
  const Tensor channels{{1, 4, 1}, rows.values};
  EXPECT_THAT(compute(GroupNorm{2, 0}, {channels}), near({-1, 1, 1, -1}));
  EXPECT_THAT(compute(GroupNorm{2, 0}, {channels, Tensor{{1, 4, 1}, {1, 2, 3, 4}}, Tensor{{1, 4, 1}, {0, 0, 0, 1}}}),
              near({-1, 2, 3, -3}));
}

// Scores of 0 and log(3) give weights of 1/4 and 3/4.
TEST(Reference, AttendsWithAScaleAMaskAndCausality) {
  const Tensor query{{1, 2, 1}, {1, 1}};
  const Tensor key{{1, 2, 1}, {0, std::log(3.0F)}};
  const Tensor value{{1, 2, 1}, {4, 8}};
  const Tensor mask{{1, 1, 1, 2}, {std::log(3.0F), 0}};
  EXPECT_THAT(compute(Attention(), {query, key, value}), near({7, 7}));
  EXPECT_THAT(compute(Attention{.scale = 2}, {query, key, value}), near({7.6F, 7.6F}));
  EXPECT_THAT(compute(Attention(), {query, key, value, mask}), near({6, 6}));
  EXPECT_THAT(compute(Attention{.causal = true}, {query, key, value}), near({4, 7}));
  EXPECT_THAT(compute(Attention{.causal = true}, {query, key, value, mask}), near({4, 6}));
}

TEST(Reference, SharesKeysAndValuesAmongNeighbouringHeads) {
  const Attention grouped{.heads = 4, .key_heads = 2};
  const std::vector<float> queries = {1, 0, 1, -1};
  const std::vector<float> keys = {0, std::log(3.0F), std::log(3.0F), 0};
  EXPECT_THAT(compute(grouped,
                      {Tensor{{1, 4, 1, 1}, queries}, Tensor{{1, 2, 2, 1}, keys}, Tensor{{1, 2, 2, 1}, {4, 8, -1, 3}}}),
              near({7, 6, 0, 2}));
  EXPECT_THAT(compute(grouped, {Tensor{{1, 1, 4}, queries}, Tensor{{1, 2, 2}, keys}, Tensor{{1, 2, 2}, {4, -1, 8, 3}}}),
              near({7, 6, 0, 2}));
}

TEST(Reference, MovesValues) {
  const Tensor six{{1, 6, 1, 1}, {0, 1, 2, 3, 4, 5}};
  const Tensor matrix{{2, 3}, six.values};
  EXPECT_THAT(compute(Shuffle{2}, {six}), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(compute(Transpose{{1, 0}}, {matrix}), ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(compute(Slice{1, 2, 2, -2}, {matrix}), ElementsAre(2, 0, 5, 3));
  EXPECT_THAT(compute(Concat{1}, {matrix, {{2, 1}, {8, 9}}}), ElementsAre(0, 1, 2, 8, 3, 4, 5, 9));
  EXPECT_THAT(compute(Pad{{0, 1}, {0, 0}, 7}, {matrix}), ElementsAre(7, 0, 1, 2, 7, 3, 4, 5));
  EXPECT_THAT(compute(Binary{Binary::subtract}, {{{2, 1}, {10, 20}}, {{1, 2}, {1, 2}}}), ElementsAre(9, 8, 19, 18));
}

TEST(Reference, Resizes) {
  const Tensor pair{{1, 1, 1, 2}, {0, 12}};
  EXPECT_THAT(compute(Resize{Resize::nearest, {{{}, {4, 0.5}}}}, {pair}), ElementsAre(0, 0, 12, 12));
  EXPECT_THAT(compute(Resize{Resize::linear, {{{}, Resize::half_pixel(2, 4)}}}, {pair}), near({0, 3, 9, 12}));
  EXPECT_THAT(compute(Resize{Resize::linear, {{{}, Resize::align_corners(2, 4)}}}, {pair}), near({0, 4, 8, 12}));
}

TEST(Windows, PadAsFormatsMean) {
  EXPECT_EQ((Slide{2, 2, 1, 1, 1}.padded_to_ceiling(5).output_size(5)), 3);
  EXPECT_EQ((Slide{3, 2}.padded_to_ceiling(112).output_size(112)), 56);
  EXPECT_EQ((Slide{7, 2}.padded_same(224)), (Slide{7, 2, 1, 2, 3}));
  EXPECT_EQ((Slide{3, 2}.padded_same(6)), (Slide{3, 2, 1, 0, 1}));
  EXPECT_EQ((Slide{3, 2}.padded_same(6, false)), (Slide{3, 2, 1, 1, 0}));
}

TEST(StandaloneKernels, NoticeAWriteOutsideTheOutputAndAnOutputLeftUnwritten) {
  const KernelCase work = seeded_case(make_problem(Activation::relu(), {{4}}), false);
  const auto writing_at = [](Index position) {
    return Provider{"stray", "", [position](const Request& request) {
                      return make_kernel(uniform_traits("", request.problem, Layout::channels_first),
                                         [position](const Binding& buffers) { buffers.output.floats()[position] = 0; });
                    }};
  };
  const Runtime runtime(writing_at(0), 1);
  EXPECT_THROW(StandaloneKernel(writing_at(4), work, runtime).run_guarded(), std::runtime_error);
  EXPECT_THROW(StandaloneKernel(writing_at(-1), work, runtime).run_guarded(), std::runtime_error);
  EXPECT_TRUE(std::isnan(StandaloneKernel(writing_at(0), work, runtime).run_guarded().values[1]));
}

}  // namespace
}  // namespace ridge
