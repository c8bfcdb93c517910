// What the writers of TensorFlow and TFLite share: each file is read back, and must give the same types and values.
#include <cmath>

#include "graphs/execution/executor.h"
#include "graphs/ir/decompositions.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"
#include "models/formats/conversion.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/error.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

using MakeOutputs = std::function<std::vector<ValueId>(Builder&, ValueId)>;

Tensor integer_row(DataType type, const Shape& values) {
  return Tensor::of_integers({1, std::ssize(values)}, type, values);
}

class TypedWriters : public testing::TestWithParam<std::string> {
 protected:
  Graph read_back(const Graph& graph) const {
    const Format& format = find_named(formats(), "format", GetParam());
    const Conversion conversion = convert(graph, format, usual_file_name(format));
    EXPECT_THAT(conversion.notes, testing::IsEmpty());
    return load_model(conversion.save(folder_.path()), {.tensors = names_of(conversion.outputs)}).graph;
  }

  // The outputs of a graph of one input, as its file computes them.
  std::vector<Tensor> outputs_from_file(const Tensor& x, const MakeOutputs& make) const {
    Builder builder;
    builder.start_layer("layer");
    for (const ValueId output : make(builder, builder.input("x", x.shape, false, x.type))) {
      builder.output(fmt::format("y{}", builder.graph().outputs.size()), output);
    }
    const Graph graph = builder.finish();
    const Graph read = read_back(graph);
    EXPECT_EQ(read.inputs.at(0).type, x.type);
    for (std::size_t i = 0; i < graph.outputs.size(); ++i) EXPECT_EQ(read.outputs.at(i).type, graph.outputs[i].type);
    return evaluate(optimize(read), find_provider("simd"), 1, {x});
  }

 private:
  TemporaryFolder folder_;
};

TEST_P(TypedWriters, KeepLargeIntegersExact) {
  constexpr Index kLarge = (Index{1} << 60) + 1;
  const Tensor input = integer_row(DataType::i64, {kLarge, -kLarge, -7});
  const std::vector<Tensor> y = outputs_from_file(input, [](Builder& builder, ValueId x) {
    const ValueId three = builder.scalar_like(x, 3);
    const ValueId large = builder.constant(Constant::filled({}, DataType::i64, kLarge - 1));
    return std::vector{builder.binary(Binary::add, x, large),
                       builder.binary(Binary::divide, x, three),
                       builder.elementwise(Modulo(), {x, three}),
                       builder.elementwise(Modulo{.truncated = true}, {x, three}),
                       builder.compare(Compare::greater, x, large),
                       builder.add(Unary{Unary::abs}, {x}),
                       builder.add(Unary{Unary::sign}, {x}),
                       reduce(builder, Reduce::sum, x, {1}, true),
                       arg_extreme(builder, x, 1, false)};
  });
  EXPECT_THAT(y[0].integers, ElementsAre(2 * kLarge - 1, -1, kLarge - 8));
  EXPECT_THAT(y[1].integers, ElementsAre(kLarge / 3, -kLarge / 3, -2));
  EXPECT_THAT(y[2].integers, ElementsAre(2, 1, 2));
  EXPECT_THAT(y[3].integers, ElementsAre(2, -2, -1));
  EXPECT_THAT(y[4].integers, ElementsAre(1, 0, 0));
  EXPECT_THAT(y[5].integers, ElementsAre(kLarge, kLarge, 7));
  EXPECT_THAT(y[6].integers, ElementsAre(1, -1, -1));
  EXPECT_THAT(y[7].integers, ElementsAre(-7));
  EXPECT_THAT(y[8].integers, ElementsAre(1));
}

TEST_P(TypedWriters, WrapSmallIntegersAround) {
  const std::vector<Tensor> y = outputs_from_file(integer_row(DataType::u8, {0, 200}), [](Builder& builder, ValueId x) {
    return std::vector{builder.with_scalar(Binary::add, x, 100), builder.with_scalar(Binary::divide, x, 3),
                       builder.compare(Compare::less, x, builder.scalar_like(x, 130)),
                       pad(builder, x, {0, 1}, {0, 0}, PadMode::constant, 255)};
  });
  EXPECT_THAT(y[0].integers, ElementsAre(100, 44));
  EXPECT_THAT(y[1].integers, ElementsAre(0, 66));
  EXPECT_THAT(y[2].integers, ElementsAre(1, 0));
  EXPECT_THAT(y[3].integers, ElementsAre(255, 0, 200));
}

TEST_P(TypedWriters, CastAsRidgeDoes) {
  const std::vector<Tensor> y = outputs_from_file({{1, 3}, {2049, -1.5, 0}}, [](Builder& builder, ValueId x) {
    return std::vector{builder.cast(x, DataType::u8), builder.cast(x, DataType::i64),
                       builder.cast(x, DataType::boolean), builder.cast(x, DataType::f16)};
  });
  EXPECT_THAT(y[0].integers, ElementsAre(1, 255, 0));
  EXPECT_THAT(y[1].integers, ElementsAre(2049, -1, 0));
  EXPECT_THAT(y[2].integers, ElementsAre(1, 1, 0));
  EXPECT_THAT(y[3].values, ElementsAre(2048, -1.5, 0));
}

TEST_P(TypedWriters, SelectPastNanByLogic) {
  const std::vector<Tensor> y = outputs_from_file({{1, 3}, {NAN, -2, 3}}, [](Builder& builder, ValueId x) {
    const ValueId is_number = builder.compare(Compare::equal, x, x);
    const ValueId negative = builder.compare(Compare::less, x, builder.scalar_like(x, 0));
    const ValueId not_negative = builder.compare(Compare::equal, negative, builder.scalar_like(negative, 0));
    const ValueId wanted = builder.binary(Binary::min, is_number, not_negative);
    return std::vector{select(builder, wanted, x, builder.scalar_like(x, 7)),
                       reduce(builder, Reduce::max, wanted, {1}, true),
                       reduce(builder, Reduce::min, wanted, {1}, true)};
  });
  EXPECT_THAT(y[0].values, ElementsAre(7, 7, 3));
  EXPECT_THAT(y[1].integers, ElementsAre(1));
  EXPECT_THAT(y[2].integers, ElementsAre(0));
}

TEST_P(TypedWriters, FindExtremesAlongAnyAxis) {
  const std::vector<Tensor> y = outputs_from_file({{1, 3, 2}, {5, 1, 2, 9, 5, 4}}, [](Builder& builder, ValueId x) {
    std::vector<ValueId> found = builder.add_node(TopK{1, 2, false}, {x});
    found.push_back(builder.add(TopK{1, 2}, {x}));
    found.push_back(arg_extreme(builder, x, 1, true));
    return found;
  });
  EXPECT_THAT(y[0].values, ElementsAre(2, 1, 5, 4));
  EXPECT_THAT(y[1].integers, ElementsAre(1, 0, 0, 2));
  EXPECT_THAT(y[2].values, ElementsAre(5, 9, 5, 4));
  EXPECT_THAT(y[3].integers, ElementsAre(0, 1));
}

TEST_P(TypedWriters, GatherAtComputedIndices) {
  const std::vector<Tensor> y = outputs_from_file(integer_row(DataType::i32, {-1, 0}), [](Builder& builder, ValueId x) {
    const ValueId table = builder.constant(Constant(Tensor{{3, 2}, {1, 2, 3, 4, 5, 6}}));
    return std::vector{gather_at(builder, table, 0, x), gather(builder, x, 1, {1, 0, 0}, {3})};
  });
  EXPECT_THAT(y[0].values, ElementsAre(5, 6, 1, 2));
  EXPECT_THAT(y[1].integers, ElementsAre(0, -1, -1));
}

TEST_P(TypedWriters, KeepThePortsOfOtherRealTypes) {
  for (const DataType type : {DataType::f16, DataType::bf16, DataType::f64}) {
    Builder builder;
    builder.start_layer("layer");
    builder.output("y", builder.with_scalar(Binary::add, builder.input("x", {1, 2}, false, type), 1), type);
    const Graph read = read_back(builder.finish());
    EXPECT_EQ(read.inputs.at(0).type, type);
    EXPECT_EQ(read.outputs.at(0).type, type);
    EXPECT_THAT(evaluate(optimize(read), find_provider("simd"), 1, {{{1, 2}, {1, 2}}})[0].values, ElementsAre(2, 3));
  }
}

TEST_P(TypedWriters, RefuseATypeThatTheEngineLacks) {
  const auto attempt = [&] {
    outputs_from_file(integer_row(DataType::u64, {1}),
                      [](Builder& builder, ValueId x) { return std::vector{builder.binary(Binary::add, x, x)}; });
  };
  if (GetParam() == "tensorflow") return attempt();
  EXPECT_THAT(attempt, testing::ThrowsMessage<Unsupported>(HasSubstr("add on u64 (layer 'layer')")));
}

INSTANTIATE_TEST_SUITE_P(Formats, TypedWriters, testing::Values("tensorflow", "tflite"),
                         [](const auto& format) { return format.param; });

}  // namespace
}  // namespace ridge
