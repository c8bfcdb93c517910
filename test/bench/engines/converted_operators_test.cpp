// The larger operators as Ridge writes them for TensorFlow and TFLite: read back, and run by the framework itself.
#include <set>

#include "bench/engines/installation.h"
#include "bench/engines/model_export.h"
#include "formats/tensorflow/schema.pb.h"
#include "formats/tflite/schema_generated.h"
#include "graphs/execution/executor.h"
#include "graphs/ir/decompositions.h"
#include "graphs/ir/recurrent.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/formats/conversion.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/system/machine.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

// One network with an output for each case.
class OperatorCases {
 public:
  OperatorCases() {
    builder_.start_layer("layer");
    const ValueId volume = builder_.input("volume", inputs[0].shape);
    const ValueId rows = builder_.input("rows", inputs[1].shape, false, DataType::i64);
    add_volumes(volume);
    add_matmuls(volume);
    add_recurrent_layers(builder_.reshape(volume, {6, 1, 80}), builder_.reshape(volume, {6, 2, 40}));
    add_indexing(builder_.reshape(volume, {5, 96}), builder_.reshape(rows, {4, 1}));
    graph = builder_.finish();
  }

  void expect_right(const std::vector<Tensor>& outputs) const {
    const std::vector<Tensor> expected = evaluate(graph, find_provider("reference"), 1, inputs);
    ASSERT_EQ(outputs.size(), expected.size());
    for (std::size_t i = 0; i < expected.size(); ++i) {
      EXPECT_LT(relative_error(outputs[i].values, expected[i].values), 1e-4) << graph.outputs[i].name;
    }
  }

  // Row 4 comes twice, once from the end.
  const std::vector<Tensor> inputs = {seeded_tensor({1, 4, 4, 5, 6}, 1),
                                      Tensor::of_integers({1, 4}, DataType::i64, Shape{4, 0, -1, 2})};
  Graph graph;

 private:
  Constant seeded(const Shape& shape) { return Constant::seeded(shape, ++seed_, 0.3F); }
  ValueId constant(const Shape& shape) { return builder_.constant(seeded(shape)); }

  void add_volumes(ValueId x) {
    const Window window = {Slide{3, 1, 1, 1, 1}, Slide{2, 2}};
    const Slide same{3, 2, 1, 0, 1};
    const ValueId conv = builder_.add(Conv3d{{3, window}, same}, {x}, {seeded({3, 4, 3, 3, 2}), seeded({3})});
    builder_.output("conv", builder_.activate(conv, Activation::relu()));
    builder_.output("grouped", builder_.add(Conv3d{{2, window, 2}, same}, {x}, {seeded({2, 2, 3, 3, 2})}));
    builder_.output("deconv", builder_.add(Deconv3d{{3, window}, same}, {x}, {seeded({3, 4, 3, 3, 2}), seeded({3})}));
    builder_.output("max_pool", builder_.add(Pool3d{{Pool::max, window}, same}, {x}));
    builder_.output("average", builder_.add(Pool3d{{Pool::average, window}, same}, {x}));
    builder_.output("padded_average", builder_.add(Pool3d{{Pool::average, window, true}, same}, {x}));
  }

  void add_matmuls(ValueId x) {
    const ValueId left = builder_.reshape(x, {4, 1, 20, 6});
    const ValueId right = builder_.reshape(x, {1, 4, 20, 6});
    builder_.output("right_transposed", builder_.add(MatMul{false, true, true}, {left, right}));
    builder_.output("left_transposed", builder_.add(MatMul{true, false, true}, {left, right}));
    builder_.output("by_constant", builder_.add(MatMul{false, true, true}, {left, constant({1, 2, 3, 6})}));
  }

  RecurrentOutputs recurrent(ValueId x, const Recurrent& op, bool has_peepholes = false) {
    constexpr Index kHidden = 3;
    const Index columns = op.gates() * kHidden;
    RecurrentDirection direction{op, constant({columns, builder_.shape(x)[2]}), constant({columns, kHidden}),
                                 constant({2, columns})};
    if (has_peepholes) direction.peepholes = constant({3, kHidden});
    return recurrent_layer(builder_, x, kHidden, {&direction, 1});
  }

  void add_recurrent_layers(ValueId one_item, ValueId two_items) {
    builder_.output("lstm", recurrent(one_item, {}, true).sequence);
    builder_.output("last_of_reverse", recurrent(one_item, {.reverse = true}).last_hidden);
    builder_.output("last_cell", recurrent(one_item, {}).last_cell.value());
    builder_.output("lstm_on_two", recurrent(two_items, {}).sequence);
  }

  void add_indexing(ValueId table, ValueId rows) {
    builder_.output("sums", builder_.add(CumSum{0, true, true}, {table}));
    builder_.output("integer_sums", builder_.add(CumSum{0}, {builder_.cast(rows, DataType::i16)}));
    const ValueId updates = slice(builder_, table, 0, 1, 5);
    builder_.output("gathered", gather_rows(builder_, table, rows));
    builder_.output("replaced", scatter_rows(builder_, table, rows, updates, Scatter::replace));
    builder_.output("added", scatter_rows(builder_, table, rows, updates, Scatter::add));
  }

  Builder builder_;
  std::uint64_t seed_ = 0;
};

std::set<std::string> operators_in(const std::string& format, const std::string& bytes) {
  std::set<std::string> names;
  if (format == "tflite") {
    for (const auto* code : *tflite::schema::GetModel(bytes.data())->codes()) {
      names.insert(EnumNameBuiltin(code->builtin()));
    }
  } else if (tensorflow::schema::Graph graph; graph.ParseFromString(bytes)) {
    for (const auto& node : graph.node()) names.insert(node.op());
  }
  return names;
}

class ConvertedOperators : public testing::TestWithParam<std::string> {
 protected:
  const OperatorCases cases_;
};

TEST_P(ConvertedOperators, AreTheFormatsOwnAndReadBack) {
  const Format& format = find_named(formats(), "format", GetParam());
  const Conversion conversion = convert(cases_.graph, format, usual_file_name(format));
  const std::vector<std::string> own =
      GetParam() == "tflite"
          ? std::vector<std::string>{"CUMSUM", "SCATTER_ND", "UNIDIRECTIONAL_SEQUENCE_LSTM"}
          : std::vector<std::string>{"AvgPool3D", "Conv3D",           "Conv3DBackpropInputV2", "Cumsum",
                                     "MaxPool3D", "TensorScatterAdd", "TensorScatterUpdate"};
  EXPECT_THAT(operators_in(GetParam(), conversion.files[0].bytes), testing::IsSupersetOf(own));

  const TemporaryFolder folder;
  const Graph read = load_model(conversion.save(folder.path()), {.tensors = names_of(conversion.outputs)}).graph;
  std::vector<Tensor> outputs = evaluate(optimize(read), find_provider("simd"), 1, cases_.inputs);
  for (std::size_t i = 0; i < outputs.size(); ++i) outputs[i] = conversion.outputs[i].from_file(outputs[i]);
  cases_.expect_right(outputs);
}

// ./run test-engines picks its tests by the word Frameworks.
TEST_P(ConvertedOperators, RunOnTheFrameworks) {
  const ScopedVariable data("RIDGE_DATA_DIR", installed_engines());
  const Framework& framework = find_named(frameworks(), "framework", GetParam());
  if (!installed_version(framework)) GTEST_SKIP() << GetParam() << " is not installed; see ./run test-engines";
  const Engine engine{.name = framework.name, .framework = &framework};
  cases_.expect_right(ModelExport(Model{cases_.graph})
                          .start({&engine, machine().cpus, 300, {.precision = "f32", .threads = 1}}, cases_.inputs)
                          .session->outputs);
}

INSTANTIATE_TEST_SUITE_P(Formats, ConvertedOperators, testing::Values("tensorflow", "tflite"),
                         [](const auto& format) { return format.param; });

}  // namespace
}  // namespace ridge
