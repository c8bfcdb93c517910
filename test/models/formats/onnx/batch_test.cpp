// Where an ONNX file has its batch, and what becomes of it at another size.
#include <string>
#include <vector>

#include "test/helpers/sample_graphs.h"
#include "test/models/formats/onnx_text.h"

namespace ridge::onnx_text {
namespace {

TEST_F(Onnx, AnOpenBatchIsTakenAtTheFilesWord) {
  const std::string first = list("zero", {0}) + list("one", {1}) + node("Slice", {"x", "zero", "one"}, "y");
  EXPECT_THAT(output_shape({0, 3}, first, 4), ElementsAre(1, 3));
  EXPECT_THAT(output_shape({0, 3}, list("s", {1, -1}) + node("Reshape", {"x", "s"}, "y"), 4), ElementsAre(1, 12));
}

TEST_F(Onnx, AnOpenBatchIsCarriedIntoShapesThatFitOnlyOneItem) {
  EXPECT_THAT(output_shape({0, 2, 3}, list("s", {1, 6}) + node("Reshape", {"x", "s"}, "y"), 4), ElementsAre(4, 6));
}

TEST_F(Onnx, ARecurrentLayerHasItsBatchAfterTheSteps) {
  const std::string layer = floats("w", {1, 1, 2}, {1, 1}) + floats("r", {1, 1, 1}, {1}) + list("s", {5, 1}) +
                            node("RNN", {"x", "w", "r"}, "all") + node("Reshape", {"all", "s"}, "y");
  const Model model = load({5, 1, 2}, layer, 13, 3);
  EXPECT_THAT(model.graph.shape(model.graph.inputs[0].value), ElementsAre(5, 3, 2));
  EXPECT_THAT(model.graph.shape(model.graph.outputs[0].value), ElementsAre(5, 3));
  EXPECT_EQ(model.batch, 3);
}

TEST_F(Onnx, TheBatchIsFollowedThroughAProductAndARunningSum) {
  const std::string product = floats("m", {1, 1, 2}, {1, 2}) + node("MatMul", {"m", "x"}, "p") + list("s", {1, 3}) +
                              node("Reshape", {"p", "s"}, "y");
  EXPECT_THAT(output_shape({1, 2, 3}, product, 4), ElementsAre(4, 3));
  const auto sum_along = [](Index axis) { return list("axis", {axis}) + node("CumSum", {"x", "axis"}, "y"); };
  EXPECT_THAT(run_on(load({1, 2}, sum_along(1), 13, 2).graph, {1, 2, 3, 4}), ElementsAre(1, 3, 3, 7));
  EXPECT_THAT(input_error([&] { load({1, 2}, sum_along(0), 13, 2); }), HasSubstr("would mix the items"));
}

}  // namespace
}  // namespace ridge::onnx_text
