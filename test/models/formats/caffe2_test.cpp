#include <fmt/format.h>

#include <cfloat>
#include <cmath>

#include "graphs/execution/executor.h"
#include "kernels/providers/registry.h"
#include "models/data/seeded_inputs.h"
#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

using Values = std::vector<float>;

// `wiring` is the inputs and then the output. `arguments` are as "kernel i: 2; pads ints: [0, 1, 0, 1]".
std::string op(std::string_view type, std::string_view wiring = "x y", std::string_view arguments = "") {
  const std::vector<std::string_view> names = words(wiring);
  std::string text = fmt::format("op {{ type: '{}'", type);
  for (const std::string_view& name : names)
    text += fmt::format(" {}: '{}'", &name == &names.back() ? "output" : "input", name);
  for (std::string_view argument : split(arguments, ';')) {
    argument = trim(argument);
    const std::size_t gap = argument.find(' ');
    if (!argument.empty())
      text += fmt::format(" arg {{ name: '{}' {} }}", argument.substr(0, gap), argument.substr(gap));
  }
  return text + " }\n";
}

std::string given(std::string_view name, const Shape& shape, const Values& values) {
  return op("GivenTensorFill", name,
            fmt::format("shape ints: [{}]; values floats: [{}]", fmt::join(shape, ","), fmt::join(values, ",")));
}

class Caffe2 : public testing::Test {
 protected:
  Model load(const Shape& input, const std::string& predict, const std::string& init = "",
             const ModelOptions& options = {}) const {
    folder_.write("predict_net.pbtxt", predict);
    folder_.write("init_net.pbtxt", init + op("ConstantFill", "x", "shape ints: 1"));
    folder_.write("value_info.json", fmt::format(R"({{"x": [1, [{}]]}})", fmt::join(input, ",")));
    return load_model(folder_.path(), options);
  }

  Values run(const Shape& input, const Values& values, const std::string& predict, const std::string& init = "") const {
    return run_on(load(input, predict, init).graph, values);
  }

  std::string error(const std::string& predict, const std::string& init = "") const {
    return input_error([&] { load({1, 2, 4, 4}, predict, init); });
  }

  TemporaryFolder folder_;
};

TEST_F(Caffe2, FindsEitherNetFromTheOther) {
  const std::string predict = folder_.write("my_predict_net_v1.pbtxt", op("Conv", "x w y", "group i: 2"));
  EXPECT_THAT(input_error([&] { load_model(predict); }), HasSubstr("init_net"));
  const std::string init =
      folder_.write("my_init_net_v1.pbtxt", given("w", {2, 1, 1, 1}, {2, 3}) + given("x", {1}, {0}));
  for (const std::string& file : {predict, init}) {
    const Model model = load_model(file, {.sizes = {.image = {{1, 2}}}});
    EXPECT_TRUE(model.trained);
    EXPECT_THAT(run_on(model.graph, {1, 2, 3, 4}), ElementsAre(2, 4, 9, 12));
  }
  EXPECT_THAT(find_format(predict, "").companions(predict),
              testing::IsSupersetOf({"my_init_net_v1.pb", "value_info.json"}));
}

TEST_F(Caffe2, RandomFillsBecomeSyntheticWeights) {
  const Model model =
      load({1, 2}, op("FC", "x w b y"),
           op("XavierFill", "w", "shape ints: [1, 2]") + op("ConstantFill", "b", "shape ints: 1; value f: 7"));
  EXPECT_FALSE(model.trained);
  EXPECT_THAT(run_on(model.graph, {0, 0}), ElementsAre(7));
  EXPECT_THAT(run_on(model.graph, {1, 0}), Not(ElementsAre(7)));
}

TEST_F(Caffe2, OperatorsWithWeights) {
  const std::string pair = given("a", {2}, {2, 3}) + given("b", {2}, {10, 20});
  EXPECT_THAT(
      run({1, 1, 1, 2}, {1, 2}, op("Conv", "x w y", "pads ints: [0, 1, 0, 0]"), given("w", {1, 1, 1, 2}, {10, 1})),
      ElementsAre(1, 12));
  EXPECT_THAT(run({1, 2, 1, 1}, {1, 10}, op("ConvTranspose", "x w y"), given("w", {2, 2, 1, 1}, {1, 2, 3, 4})),
              ElementsAre(31, 42));
  EXPECT_THAT(
      run({1, 2, 1, 1}, {1, 10}, op("FC", "x w b y", "axis_w i: 3"), pair + given("w", {1, 1, 2, 2}, {1, 2, 3, 4})),
      ElementsAre(31, 63));
  EXPECT_THAT(run({1, 2, 1, 1}, {5, 6}, op("SpatialBN", "x a b m v y", "is_test i: 1; epsilon f: 1"),
                  pair + given("m", {2}, {1, 2}) + given("v", {2}, {3, 15})),
              near({14, 23}));
  EXPECT_THAT(run({1, 2, 1, 2}, {1, 3, 8, 4}, op("InstanceNorm", "x a b y", "epsilon f: 0"), pair),
              near({8, 12, 23, 17}));
  EXPECT_THAT(run({1, 2, 2}, {1, 2, 3, 4}, op("Add", "x b y", "broadcast i: 1; axis i: 1"), pair),
              ElementsAre(11, 12, 23, 24));
  EXPECT_THAT(run({1, 2, 2}, {1, 2, 3, 4}, op("Mul", "x a y", "broadcast i: 1"), pair), ElementsAre(2, 6, 6, 12));
  EXPECT_THAT(run({1, 2}, {1, 10}, op("MatMul", "x w y", "trans_b i: 1"), given("w", {2, 2}, {1, 2, 3, 4})),
              ElementsAre(21, 43));
}

TEST_F(Caffe2, PoolingInEachPaddingMode) {
  const auto average = [&](const std::string& padding) {
    return run({1, 1, 1, 5}, {1, 3, 5, 7, 9}, op("AveragePool", "x y", "kernels ints: [1, 2]; stride i: 2;" + padding));
  };
  EXPECT_THAT(average(""), ElementsAre(2, 6));
  EXPECT_THAT(average("pads ints: [0, 1, 0, 0]"), ElementsAre(1, 4, 8));
  EXPECT_THAT(average("pads ints: [0, 1, 0, 0]; count_include_pad i: 1"), ElementsAre(0.5F, 4, 8));
  EXPECT_THAT(average("legacy_pad i: 2"), ElementsAre(2, 6, 9));
  EXPECT_THAT(average("legacy_pad i: 3"), ElementsAre(2, 6, 9));
  EXPECT_THAT(run({1, 1, 1, 2}, {1, 3}, op("MaxPool", "x y", "global_pooling i: 1")), ElementsAre(3));
}

TEST_F(Caffe2, PoolingAsCaffeRoundsUpPastItsInput) {
  EXPECT_THAT(run({1, 1, 1, 4}, {1, 2, 3, 4}, op("MaxPool", "x y", "kernel i: 1; stride i: 2; legacy_pad i: 3")),
              ElementsAre(1, 3, -FLT_MAX));
}

TEST_F(Caffe2, RefusesWhatItWouldOtherwisePassOver) {
  const auto pooling = [&](const std::string& arguments) {
    return error(op("MaxPool", "x y", "kernel i: 2; " + arguments));
  };
  EXPECT_THAT(pooling("stride_h i: 2"), HasSubstr("would ignore its argument 'stride_h'"));
  EXPECT_THAT(pooling("kernels ints: [1, 1]"), HasSubstr("would ignore its argument 'kernel'"));
  EXPECT_THAT(pooling("kernel i: 3"), HasSubstr("two different values"));
  EXPECT_THAT(error(op("Transpose", "x y", "axes s: '0,1,3,2'")), HasSubstr("not a list of integers"));
  const auto relu = [](const std::string& rest) {
    return "op { type: 'LeakyRelu' input: 'x' output: 'y' " + rest + "}";
  };
  EXPECT_THAT(error(relu("args { name: 'alpha' f: 1 }")), HasSubstr("field args is not supported"));
  EXPECT_THAT(error(relu("engine: 'DNNLOWP'")), HasSubstr("engine DNNLOWP"));
  EXPECT_THAT(
      run({1, 1}, {2}, "type: 'dag' num_workers: 4 " + relu("engine: 'CUDNN' device_option { device_type: 1 }")),
      ElementsAre(2));
}

TEST_F(Caffe2, OperatorsWithoutWeights) {
  const auto on_row = [&](const std::string& predict) { return run({1, 1, 1, 3}, {1, 2, 3}, predict); };
  EXPECT_THAT(on_row(op("Log", "x x") + op("Softmax")), near({1.0F / 6, 2.0F / 6, 0.5F}));
  EXPECT_THAT(on_row(op("LRN", "x y", "size i: 3; alpha f: 3; beta f: 1; bias f: 1")), near({0.5F, 0.4F, 0.3F}));
  EXPECT_THAT(on_row(op("Sum", "x x x y")), ElementsAre(3, 6, 9));
  EXPECT_THAT(on_row(op("ReduceMean", "x y", "axes ints: [2, 3]")), ElementsAre(2));
  EXPECT_THAT(on_row(op("Slice", "x y", "starts ints: [0, 0, 0, 1]; ends ints: [-1, -1, -1, -1]")), ElementsAre(2, 3));
  EXPECT_THAT(on_row(op("PadImage", "x y", "pads ints: [0, 1, 0, 0]; mode s: 'reflect'")), ElementsAre(2, 1, 2, 3));
  EXPECT_THAT(on_row(op("ResizeNearest", "x y", "width_scale f: 2")), ElementsAre(1, 1, 2, 2, 3, 3));
  EXPECT_THAT(on_row(op("UpsampleBilinear", "x y", "width_scale f: 2")), near({1, 1.4F, 1.8F, 2.2F, 2.6F, 3}));
  EXPECT_THAT(on_row(op("Concat", "x x y", "axis i: 4; add_axis i: 1")), ElementsAre(1, 1, 2, 2, 3, 3));
  EXPECT_THAT(run({1, 4, 1, 1}, {1, 2, 3, 4}, op("ChannelShuffle", "x y", "group i: 2; kernel i: 1")),
              ElementsAre(1, 3, 2, 4));
  EXPECT_THAT(run({1, 2}, {5, 3}, "op { type: 'Split' input: 'x' output: ['a', 'b'] }" + op("Sub", "a b y")),
              ElementsAre(2));
}

TEST_F(Caffe2, ReshapesCarryTheBatch) {
  const std::string measured = op("Shape", "x s") + op("Gather", "s first n") +
                               op("ExpandDims", "n n", "dims ints: 0") + op("Concat", "n rest sizes", "axis i: 0") +
                               op("Reshape", "x sizes y");
  const std::string init = op("GivenTensorInt64Fill", "first", "values ints: 0") + given("rest", {1}, {-1});
  for (const std::string& predict : {measured, op("Reshape", "x y", "shape ints: [1, -1]"), op("Flatten")}) {
    const Graph graph = load({1, 2, 3, 3}, predict, init, {.sizes = {.batch = 2, .image = {{4, 5}}}}).graph;
    EXPECT_THAT(graph.shape(graph.outputs.at(0).value), ElementsAre(2, 40));
  }
}

TEST_F(Caffe2, CutsOutThePartThatRuns) {
  const std::string predict = op("Int8Conv", "x w a") + op("Tanh", "a b") + op("RoIAlign", "b y");
  EXPECT_THAT(error(predict), HasSubstr("unsupported operators: Int8Conv, RoIAlign"));
  const Model part = load({1, 2}, predict, "", {.sizes = {.named = {{"a", {1, 1}}}}, .tensors = {"b"}});
  EXPECT_THAT(run_on(part.graph, {1}), near({std::tanh(1.0F)}));
  const Model detector =
      load({1, 2}, op("Relu") + op("GenerateProposals", "y anchors rois"), given("anchors", {1}, {1}));
  EXPECT_THAT(names_of(detector.graph.outputs), ElementsAre("y"));
  EXPECT_THAT(detector.notes, ElementsAre(HasSubstr("GenerateProposals")));
}

TEST_F(Caffe2, NamesTheCause) {
  EXPECT_THAT(error(op("Conv", "x w y")), HasSubstr("does not fill 'w'"));
  EXPECT_THAT(error(op("Conv", "x w y"), given("w", {1, 2, 1, 1}, {1})),
              HasSubstr("init_net.pbtxt: GivenTensorFill 'w': it has 1 values"));
  EXPECT_THAT(error(op("Conv", "x w y"), given("w", {1, 1, 1, 1}, {1})), HasSubstr("needs 1x2x1x1"));
  EXPECT_THAT(error(op("MaxPool", "x y", "kernel i: 2; order s: 'NHWC'")), HasSubstr("only NCHW"));
  EXPECT_THAT(error(op("Relu", "x y", "slope f: 2")), HasSubstr("argument 'slope'"));
  EXPECT_THAT(error(op("Dropout")), HasSubstr("training"));
}

TEST(Caffe2Corpus, LeNetRunsAtTheSizeGiven) {
  RIDGE_NEED_CORPUS();
  const Path folder = corpus() / "caffe2/small_with_weights";
  EXPECT_THAT(input_error([&] { load_model(folder); }), HasSubstr("--shape"));
  for (const Path& path : {folder, folder / "predict_net.pb", folder / "init_net.pb"}) {
    const Model model = load_model(path, {.sizes = {.batch = 2, .image = {{28, 28}}}});
    EXPECT_TRUE(model.trained);
    EXPECT_EQ(model.graph.macs(), 24 * 24 * 20 * 25 + 8 * 8 * 50 * 20 * 25 + 800 * 500 + 500 * 10);
    const std::vector<Tensor> inputs = seeded_inputs(model.graph);
    const Tensor expected = evaluate(model.graph, find_provider("reference"), 1, inputs)[0];
    EXPECT_THAT(expected.shape, ElementsAre(2, 10));
    EXPECT_LT(relative_error(run_on(model.graph, inputs[0].values), expected.values), 1e-4);
  }
}

// Unsupported operators would be named first.
TEST(Caffe2Corpus, TheRestLackOnlyTheirInitNets) {
  RIDGE_NEED_CORPUS();
  for (const char* name : {"bvlc_alexnet", "inception_v1", "resnet50", "shufflenet", "squeezenet", "vgg19"}) {
    EXPECT_THAT(input_error([&] { load_model(corpus() / "caffe2" / name); }), HasSubstr("put init_net.pb beside it"));
  }
}

TEST(Caffe2Corpus, ACutInitNetGivesAMessage) {
  RIDGE_NEED_CORPUS();
  const TemporaryFolder folder;
  const Path model = corpus() / "caffe2/small_with_weights";
  const std::string init = read_file(model / "init_net.pb");
  for (std::size_t tenth = 0; tenth < 10; ++tenth) {
    const ModelOptions options{.weights = folder.write("cut", init.substr(0, init.size() * tenth / 10))};
    EXPECT_THAT(input_error([&] { load_model(model, options); }), HasSubstr("/cut"));
  }
}

}  // namespace
}  // namespace ridge
