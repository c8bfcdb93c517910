#include <fmt/format.h>

#include <cfloat>
#include <cmath>
#include <numeric>

#include "graphs/execution/executor.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/core/model.h"
#include "models/data/seeded_inputs.h"
#include "models/formats/conversion.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/io/npy.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/sample_graphs.h"

namespace ridge {
namespace {

using Values = std::vector<float>;

Values counting(std::size_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

std::string blob(const Shape& shape, const Values& values) {
  return fmt::format(" blobs {{ shape {{ dim: [{}] }} data: [{}] }}", fmt::join(shape, ","), fmt::join(values, ","));
}

// `wiring` is the bottoms and then the top, which names the layer too.
std::string layer(std::string_view type, const std::string& rest = "", std::string_view wiring = "x y") {
  std::vector<std::string_view> names = words(wiring);
  const std::string_view top = names.back();
  names.pop_back();
  return fmt::format("layer {{ name: '{0}' type: '{1}' bottom: ['{2}'] top: '{0}' {3} }}\n", top, type,
                     fmt::join(names, "','"), rest);
}

// A short field of a binary message.
std::string field(int number, const std::string& bytes) {
  return std::string{static_cast<char>(number << 3 | 2), static_cast<char>(bytes.size())} + bytes;
}

class Caffe : public testing::Test {
 protected:
  // `layers` start on line 2, after an input "x".
  Model load(const Shape& input, const std::string& layers, const ModelOptions& options = {}) const {
    const std::string head = fmt::format("input: 'x' input_shape {{ dim: [{}] }}\n", fmt::join(input, ","));
    return load_model(folder_.write("m.prototxt", head + layers), options);
  }

  Values run(const Shape& input, const std::string& layers, const Values& values) const {
    return run_on(load(input, layers).graph, values);
  }

  std::string error(const std::string& layers, const ModelOptions& options = {}) const {
    return input_error([&] { load({1, 2, 4, 4}, layers, options); });
  }

  static Shape output_shape(const Model& model) { return model.graph.shape(model.graph.outputs.at(0).value); }

  TemporaryFolder folder_;
};

TEST_F(Caffe, ReadsEachWayToDeclareAnInput) {
  for (const std::string head :
       {"input: 'x' input_dim: 10 input_dim: 2 input_dim: 4 input_dim: 5\n",
        "\xEF\xBB\xBFinput: 'x'\r\n\r\ninput_shape {\tdim: [10, 2, 4, 5] }\r\n",
        "layer { type: 'Input' top: 'x' input_param { shape { dim: [10, 2, 4, 5] } } }",
        "layer { type: 'MemoryData' top: ['x', 'label'] memory_data_param { channels: 2 height: 4 width: 5 } }"}) {
    const Model model = load_model(folder_.write("any name", head + layer("ReLU")));
    EXPECT_EQ(model.format, "caffe");
    EXPECT_FALSE(model.trained);
    EXPECT_THAT(output_shape(model), ElementsAre(1, 2, 4, 5)) << head;
  }
}

TEST_F(Caffe, ReadsTheOldSyntaxInTextAndBinary) {
  const Values weights = {3, 4};
  // A blob of 1 x 1 x 1 x 2, in an INNER_PRODUCT with one output and no bias.
  const std::string stored =
      "\x08\x01\x10\x01\x18\x01\x20\x02" + field(5, {reinterpret_cast<const char*>(weights.data()), 8});
  const std::string old_layer = field(2, field(2, "x") + field(3, "y") + field(4, "y") + "\x28\x0e" + field(6, stored) +
                                             std::string("\x8a\x01\x04\x08\x01\x10\x00", 7));
  const std::string alone = folder_.write("alone", old_layer + field(3, "x") + field(4, "\x01\x02\x01\x01"));
  EXPECT_THAT(run_on(load_model(alone).graph, {1, 10}), ElementsAre(43));

  const std::string model = folder_.write("m.caffemodel", old_layer);
  EXPECT_THAT(input_error([&] { load_model(model); }), HasSubstr("declares no input"));
  const std::string settings = "inner_product_param { num_output: 1 bias_term: false }";
  const std::string old_text = "layers { name: 'y' type: INNER_PRODUCT bottom: 'x' top: 'y' " + settings + "}";
  EXPECT_THAT(run({1, 2}, old_text, {1, 10}), ElementsAre(43));
  EXPECT_THAT(run({1, 2}, layer("InnerProduct", settings), {1, 10}), ElementsAre(43));
  EXPECT_THAT(run_on(load_model(model).graph, {1, 10}), ElementsAre(43));
  EXPECT_THAT(error(layer("InnerProduct", settings)), HasSubstr("needs weights of 1x32"));
  EXPECT_THAT(error(layer("PReLU", "", "x z")), HasSubstr("has no weights for it"));
}

TEST_F(Caffe, RunsTheTestPhaseInPlace) {
  const auto shift = [](int by, const std::string& rule) {
    return layer("Power", fmt::format("power_param {{ shift: {} }} {}", by, rule), "x x");
  };
  EXPECT_THAT(run({1, 1},
                  shift(1, "include { phase: TRAIN }") + shift(2, "include { phase: TEST }") +
                      shift(4, "exclude { phase: TEST }") + shift(8, "include { stage: 'val' }") + shift(16, "") +
                      layer("SoftmaxWithLoss", "", "x label loss"),
                  {0}),
              ElementsAre(18));
}

TEST_F(Caffe, PoolingRoundsUpAndCountsItsPadding) {
  const auto pooling = [](const std::string& settings) { return layer("Pooling", "pooling_param {" + settings + "}"); };
  EXPECT_THAT(output_shape(load({1, 1, 5, 5}, pooling("kernel_size: 2 stride: 2 pad: 1"))), ElementsAre(1, 1, 3, 3));
  EXPECT_FLOAT_EQ(run({1, 1, 3, 3}, pooling("pool: AVE kernel_size: 3 pad: 1"), Values(9, 1))[0], 4.0F / 9);
  EXPECT_THAT(run({1, 1, 1, 4}, pooling("pool: AVE kernel_h: 1 kernel_w: 3 stride: 2 pad_w: 1"), Values(4, 1)),
              near({2.0F / 3, 1, 0.5F}));
  for (const std::string floor : {"round_mode: FLOOR", "ceil_mode: false"}) {
    EXPECT_THAT(run({1, 1, 3, 3}, pooling("kernel_size: 2 stride: 2 " + floor), counting(9)), ElementsAre(4));
  }
}

TEST_F(Caffe, PoolingWithoutPaddingRoundsUpPastItsInput) {
  const std::string every_other = layer("Pooling", "pooling_param { kernel_size: 1 stride: 2 }");
  EXPECT_THAT(run({1, 1, 1, 4}, every_other, counting(4)), ElementsAre(0, 2, -FLT_MAX));

  // So a pooling that rounds down must be written otherwise.
  const Graph floored =
      load({1, 1, 4, 4}, layer("Pooling", "pooling_param { kernel_size: 1 stride: 2 round_mode: FLOOR }")).graph;
  const Path written = convert(floored, format_for_writing("out.prototxt"), "out.prototxt").save(folder_.path());
  EXPECT_THAT(run_on(load_model(written).graph, counting(16)), ElementsAre(0, 2, 8, 10));
}

TEST_F(Caffe, ADataLayerAppliesItsMeanAndScale) {
  const auto prepared = [&](const std::string& data, const Values& pixels) {
    return run_on(load_model(folder_.write("data.prototxt", data)).graph, pixels);
  };
  const auto data = [](const std::string& transform, const std::string& next = layer("Split")) {
    return "layer { type: 'Data' top: ['x', 'label'] data_param { source: 'a' backend: LMDB } transform_param { "
           "mirror: true " +
           transform + " } }\n" + next;
  };
  EXPECT_THAT(prepared(data("crop_size: 1 mean_value: [1, 2, 3] scale: 0.5"), {9, 9, 9}), ElementsAre(4, 3.5F, 3));
  EXPECT_THAT(prepared("layers { type: IMAGE_DATA top: 'x' image_data_param { new_height: 1 new_width: 2 is_color: "
                       "false scale: 2 } } layers { type: RELU bottom: 'x' top: 'y' }",
                       {1, 3}),
              ElementsAre(2, 6));

  const std::string with_file = "crop_size: 1 force_gray: true mean_file: 'data/set/mean.binaryproto'";
  const std::string trained = data(with_file, layer("Scale", blob({1}, {2})));
  EXPECT_THAT(prepared(data(with_file), {9}), ElementsAre(9));
  EXPECT_THAT(input_error([&] { prepared(trained, {9}); }), HasSubstr("put 'mean.binaryproto' beside"));
  const Values mean = counting(9);
  folder_.write("mean.binaryproto",
                "\x08\x01\x10\x01\x18\x03\x20\x03" + field(5, {reinterpret_cast<const char*>(mean.data()), 36}));
  EXPECT_THAT(prepared(trained, {9}), ElementsAre(2 * (9 - 4)));
  const Path structure = folder_.path("data.prototxt");
  EXPECT_THAT(find_format(structure, "").companions(structure), ElementsAre("mean.binaryproto"));
}

TEST_F(Caffe, ALayerMayStayInTraining) {
  const std::string statistics = blob({1}, {0}) + blob({1}, {1}) + blob({1}, {1});
  EXPECT_THAT(run({1, 1, 1, 2}, layer("BatchNorm", "phase: TRAIN" + statistics), {10, 30}), near({-1, 1}));
  EXPECT_THAT(error(layer("Dropout", "phase: TRAIN")), HasSubstr("at random"));
}

TEST_F(Caffe, RefusesAnUnknownFieldAtAnyDepth) {
  EXPECT_THAT(error(layer("ReLU", "Relu_Param { negative_slope: 1 }")), HasSubstr("setting Relu_Param is not"));
  EXPECT_THAT(error(layer("ReLU", "negative_slope: 1")), HasSubstr(":2: layer 'y': its setting negative_slope"));
  EXPECT_THAT(error(layer("Reshape", "reshape_param { shape { dims: -1 } }")), HasSubstr("reshape_param.shape.dims"));
  EXPECT_THAT(error(layer("ReLU") + "Layer { type: 'TanH' }"), HasSubstr("its setting Layer is not"));
  EXPECT_THAT(error("layers { type: RELU bottom: 'x' top: 'y' elu_param { alpha: 2 } }"), HasSubstr("elu_param"));
  EXPECT_THAT(
      error("layer { type: 'Data' top: 'z' transform_param { crop_size: 1 std_value: 2 } }" + layer("ReLU", "", "z y")),
      HasSubstr("transform_param.std_value"));

  // An old RELU whose relu_param has field 2, the engine, or field 3, which only a fork has.
  const auto binary = [&](char tag) {
    const std::string relu = field(2, "x") + field(3, "y") + field(4, "y") + "\x28\x12\xf2\x01\x02" + tag + '\x01';
    return load_model(folder_.write("alone", field(2, relu) + field(3, "x") + field(4, "\x01\x02\x01\x01")));
  };
  EXPECT_THAT(run_on(binary(2 << 3).graph, {-1, 1}), ElementsAre(0, 1));
  EXPECT_THAT(input_error([&] { binary(3 << 3); }), HasSubstr("relu_param.#3"));
}

TEST_F(Caffe, PassesOverFieldsThatChangeNoResult) {
  const std::string training =
      "param: [{ lr_mult: 1 }, { decay_mult: 0 }] propagate_down: false loss_weight: 0 loss_param { normalize: true } "
      "convolution_param { num_output: 3 kernel_size: 1 engine: CUDNN weight_filler { type: 'xavier' } }";
  const Model model = load({1, 2, 1, 1}, "name: 'n' force_backward: true " + layer("Convolution", training));
  EXPECT_THAT(output_shape(model), ElementsAre(1, 3, 1, 1));
}

TEST_F(Caffe, LayersWithWeights) {
  EXPECT_THAT(run({1, 2, 1, 1},
                  layer("ConvolutionDepthwise", "convolution_param { num_output: 2 kernel_size: 1 }" +
                                                    blob({2, 1, 1, 1}, {2, 3}) + blob({2}, {10, 20})),
                  {1, 2}),
              ElementsAre(12, 26));
  EXPECT_THAT(run({1, 2, 1, 1},
                  layer("Deconvolution", "convolution_param { num_output: 2 kernel_size: [1, 2] bias_term: false }" +
                                             blob({2, 2, 1, 2}, counting(8))),
                  {1, 10}),
              ElementsAre(40, 51, 62, 73));
  EXPECT_THAT(run({1, 2},
                  layer("InnerProduct", "inner_product_param { num_output: 2 bias_term: false transpose: true }" +
                                            blob({2, 2}, {1, 2, 3, 4})),
                  {1, 10}),
              ElementsAre(31, 42));
  EXPECT_THAT(
      run({1, 2},
          layer("BatchNorm", "batch_norm_param { eps: 1 }" + blob({2}, {2, 4}) + blob({2}, {6, 30}) + blob({1}, {2})),
          {5, 6}),
      near({2, 1}));
  EXPECT_THAT(run({1, 2, 2},
                  layer("Scale", "scale_param { axis: 2 bias_term: true }" + blob({2}, {2, 3}) + blob({2}, {10, 20})),
                  counting(4)),
              ElementsAre(10, 23, 14, 29));
  EXPECT_THAT(run({1, 2}, layer("PReLU", blob({2}, {2, 3})), {1, -1}), ElementsAre(1, -3));
  EXPECT_THAT(
      run({1, 2, 1, 2}, layer("Normalize", "norm_param { across_spatial: false }" + blob({1}, {10})), {3, 0, 4, 2}),
      near({6, 0, 8, 10}));
}

TEST_F(Caffe, FunctionsOfEachElement) {
  const std::vector<std::tuple<std::string, std::string, Values>> cases = {
      {"ReLU", "relu_param { negative_slope: 0.5 }", {-0.5F, 7}},
      {"ReLU6", "", {0, 6}},
      {"AbsVal", "", {1, 7}},
      {"Clip", "clip_param { min: 1 max: 2 }", {1, 2}},
      {"ELU", "elu_param { alpha: 2 }", {2 * std::expm1(-1.0F), 7}},
      {"Power", "power_param { power: 2 scale: 2 shift: -1 }", {9, 169}},
      {"Exp", "exp_param { base: 2 scale: 0.25 shift: 0.25 }", {1, 4}},
      {"Log", "log_param { base: 3 shift: 2 }", {0, 2}},
      {"Swish", "swish_param { beta: 0 }", {-0.5F, 3.5F}},
      {"Threshold", "threshold_param { threshold: -1 }", {0, 1}},
      {"Dropout", "dropout_param { dropout_ratio: 0.25 scale_train: false }", {-0.75F, 5.25F}}};
  for (const auto& [type, settings, expected] : cases) {
    EXPECT_THAT(run({1, 2}, layer(type, settings), {-1, 7}), near(expected)) << type;
  }
}

TEST_F(Caffe, NormsAndReductions) {
  const std::string lrn = "lrn_param { local_size: 3 alpha: 9 beta: 1 k: 5 ";
  EXPECT_THAT(run({1, 2, 1, 1}, layer("LRN", lrn + "}"), {1, 2}), near({0.05F, 0.1F}));
  EXPECT_THAT(run({1, 1, 1, 2}, layer("LRN", lrn + "norm_region: WITHIN_CHANNEL }"), {1, 2}),
              near({1.0F / 6, 2.0F / 6}));
  EXPECT_THAT(run({1, 1, 1, 2}, layer("MVN", "mvn_param { eps: 2 }"), {1, 5}), near({-0.5F, 0.5F}));
  EXPECT_THAT(run({1, 2, 2}, layer("Reduction", "reduction_param { operation: SUMSQ axis: 2 coeff: 2 }"), counting(4)),
              ElementsAre(2, 26));
  EXPECT_THAT(run({1, 3, 2}, layer("ArgMax", "argmax_param { axis: 1 }"), {-1, 9, -3, 0, -1, 1}), ElementsAre(2, 0));
}

TEST_F(Caffe, LayersWithSeveralBottoms) {
  const std::string halves = layer("Slice", "top: 'b'", "x a");
  EXPECT_THAT(run({1, 2}, halves + layer("Eltwise", "eltwise_param { coeff: [2, -1] }", "a b y"), {5, 3}),
              ElementsAre(7));
  EXPECT_THAT(
      run({1, 3}, layer("Slice", "top: 'b' slice_param { slice_point: 1 }", "x a") + layer("Concat", "", "b a y"),
          counting(3)),
      ElementsAre(1, 2, 0));
  const std::string peaks = layer("Pooling", "pooling_param { global_pooling: true }", "x peaks");
  EXPECT_THAT(run({1, 2, 1, 2}, peaks + layer("Axpy", "", "peaks x x y"), counting(4)), ElementsAre(0, 2, 8, 12));
  EXPECT_THAT(run({1, 2, 1, 2},
                  peaks + layer("Flatten", "", "peaks flat") + layer("Scale", "scale_param { axis: 0 }", "x flat y"),
                  counting(4)),
              ElementsAre(0, 1, 6, 9));
  EXPECT_THAT(run({1, 1, 3, 3}, peaks + layer("Crop", "crop_param { offset: [2, 1] }", "x peaks y"), counting(9)),
              ElementsAre(7));
}

TEST_F(Caffe, LayersThatMoveValues) {
  EXPECT_THAT(run({1, 2, 1, 2}, layer("Permute", "permute_param { order: [0, 3] }"), counting(4)),
              ElementsAre(0, 2, 1, 3));
  EXPECT_THAT(run({1, 6, 1, 1}, layer("ShuffleChannel", "shuffle_channel_param { group: 2 }"), counting(6)),
              ElementsAre(0, 3, 1, 4, 2, 5));
  EXPECT_THAT(run({1, 2}, layer("Tile", "tile_param { tiles: 2 }"), {1, 2}), ElementsAre(1, 2, 1, 2));
  EXPECT_THAT(run({1, 1, 1, 2}, layer("Interp", "interp_param { zoom_factor: 4 }"), {0, 4}), near(counting(5)));
  EXPECT_THAT(run({1, 1, 1, 2}, layer("Upsample", "upsample_param { scale: 2 }"), {1, 2}),
              ElementsAre(1, 1, 2, 2, 1, 1, 2, 2));
  EXPECT_THAT(output_shape(load({1, 2, 12}, layer("Reshape", "reshape_param { axis: 1 shape { dim: [0, -1, 3] } }"))),
              ElementsAre(1, 2, 4, 3));
}

TEST_F(Caffe, CarriesTheBatchAndKeepsItsItemsApart) {
  const std::string reshape = layer("Reshape", "reshape_param { shape { dim: [10, -1] } }");
  EXPECT_THAT(output_shape(load({10, 1, 4, 4}, reshape, {.sizes = {.batch = 2, .image = {{3, 5}}}})),
              ElementsAre(2, 15));
  EXPECT_THAT(error(layer("Softmax", "softmax_param { axis: 0 }"), {.sizes = {.batch = 2}}),
              HasSubstr("across the batch"));
}

TEST_F(Caffe, CutsOutThePartThatRuns) {
  const std::string layers =
      layer("LSTM", "", "x a") + layer("AbsVal", "", "a a") + layer("TanH", "", "a b") + layer("Python", "", "b y");
  EXPECT_THAT(error(layers), HasSubstr("unsupported operators: LSTM, Python"));
  const Model part = load({1, 2}, layers, {.sizes = {.named = {{"a", {1, 1}}}}, .tensors = {"b"}});
  EXPECT_THAT(run_on(part.graph, {-1}), near({std::tanh(-1.0F)}));
}

TEST_F(Caffe, NamesTheLineAndTheCause) {
  const auto conv = [](const std::string& settings) {
    return layer("ReLU", "", "x x") + layer("Convolution", "convolution_param { num_output: 2 " + settings + "}");
  };
  EXPECT_THAT(error(conv("kernel_size: 5")), HasSubstr("m.prototxt:3: layer 'y': the input is too small"));
  EXPECT_THAT(error(conv("kernel_size: 1 hole: 2")), HasSubstr("convolution_param.hole is not supported"));
  EXPECT_THAT(error(conv("kernel_size: 1 group: 0")), HasSubstr("0 groups"));
  EXPECT_THAT(error(conv("kernel_size: [1, 1, 1]")), HasSubstr("3 axes"));
  EXPECT_THAT(error(conv("kernel_size: -1")), HasSubstr("line 3"));
  EXPECT_THAT(error(layer("ReLU", "", "z y")), HasSubstr("no layer makes the blob 'z'"));
  EXPECT_THAT(error(layer("ReLU", "", "a b") + layer("ReLU", "", "b a") + layer("ReLU", "", "a y")),
              HasSubstr("cycle"));
  EXPECT_THAT(error(layer("PReLU", blob({2}, {1}))), HasSubstr("has 1 values"));
  EXPECT_THAT(error(layer("ReLU"), {.weights = folder_.write("w", "version https://git-lfs.github.com/spec/v1")}),
              HasSubstr("Git LFS"));
}

TEST(CaffeCorpus, ATrainedNetworkMatchesOpenCv) {
  RIDGE_NEED_EXPECTED_OUTPUTS();
  const Path folder = corpus() / "expected/caffe_mtcnn_det2";
  const Model model = load_model(corpus() / "caffe/trained/mtcnn_det2.prototxt", {.tensors = {"prob1", "conv5-2"}});
  EXPECT_TRUE(model.trained);
  for (const char* provider : {"reference", "simd"}) {
    const std::vector<Tensor> outputs =
        evaluate(optimize(model.graph), find_provider(provider), 1, {read_npy(folder / "input0.npy")});
    for (const int i : {0, 1}) {
      EXPECT_LT(relative_error(outputs[i].values, read_npy(folder / fmt::format("output{}.npy", i)).values), 1e-4);
    }
  }
}

TEST(CaffeCorpus, ACaffemodelAloneGivesWhatItsPrototxtDoes) {
  RIDGE_NEED_CORPUS();
  const TemporaryFolder folder;
  const std::string stem = corpus() / "caffe/trained/ultraface_slim-320";
  const ModelOptions small{.sizes = {.image = {{48, 64}}}};
  const Graph alone = load_model(folder.write("alone", read_file(stem + ".caffemodel")), small).graph;
  const Values input = seeded_inputs(alone)[0].values;
  EXPECT_EQ(run_on(alone, input), run_on(load_model(stem + ".prototxt", small).graph, input));
}

TEST(CaffeCorpus, ClassicNetworksHaveTheMacsOfNcnn) {
  RIDGE_NEED_CORPUS();
  for (const std::string name : {"alexnet", "googlenet", "resnet50", "vgg16"}) {
    EXPECT_EQ(load_model(corpus() / "caffe/deploy" / (name + ".prototxt")).graph.macs(),
              load_model(corpus() / "ncnn/benchmark" / (name + ".param")).graph.macs())
        << name;
  }
}

TEST(CaffeCorpus, EveryFileLoadsAtAnotherBatch) {
  RIDGE_NEED_CORPUS();
  for (const auto& entry : std::filesystem::recursive_directory_iterator(corpus() / "caffe")) {
    if (entry.is_directory()) continue;
    const Graph graph = load_model(entry.path(), {.sizes = {.batch = 3}}).graph;
    for (const Port& output : graph.outputs) EXPECT_EQ(graph.shape(output.value)[0], 3) << entry.path();
  }
  const Model ssd = load_model(corpus() / "caffe/deploy/mobilenet_ssd.prototxt");
  EXPECT_THAT(names_of(ssd.graph.outputs), ElementsAre("mbox_loc", "mbox_conf_flatten"));
  EXPECT_THAT(ssd.notes, ElementsAre(HasSubstr("DetectionOutput")));
}

TEST(CaffeCorpus, CutWeightsGiveAMessage) {
  RIDGE_NEED_CORPUS();
  const TemporaryFolder folder;
  const std::string weights = read_file(corpus() / "caffe/trained/mtcnn_det2.caffemodel");
  for (std::size_t tenth = 0; tenth < 10; ++tenth) {
    const ModelOptions options{.weights = folder.write("cut", weights.substr(0, weights.size() * tenth / 10))};
    EXPECT_THAT(input_error([&] { load_model(corpus() / "caffe/trained/mtcnn_det2.prototxt", options); }),
                HasSubstr("/cut"));
  }
}

}  // namespace
}  // namespace ridge
