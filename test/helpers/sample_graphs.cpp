#include "test/helpers/sample_graphs.h"

#include <fmt/core.h>

#include <cmath>
#include <functional>

#include "graphs/execution/executor.h"
#include "graphs/ir/decompositions.h"
#include "graphs/passes/optimize.h"
#include "kernels/providers/registry.h"

namespace ridge {
namespace {

constexpr Index kChannels = 8;
constexpr Index kHeight = 9;
constexpr Index kWidth = 10;

using Body = std::function<ValueId(Builder& builder, ValueId x)>;
using Bodies = std::vector<std::pair<std::string, Body>>;

Constant seeded(const Shape& shape) { return Constant(seeded_tensor(shape, element_count(shape))); }

Body one(const Op& op) {
  return [op](Builder& builder, ValueId x) {
    const Shape weights = weight_shape(op, builder.shape(x));
    return builder.add(op, {x}, weights.empty() ? Parameters{} : Parameters{seeded(weights), seeded({weights[0]})});
  };
}

Body reshaped(const Shape& item) {
  return [item](Builder& builder, ValueId x) {
    Shape shape = item;
    shape.insert(shape.begin(), builder.shape(x)[0]);
    return builder.reshape(x, shape);
  };
}

Body with_constant(Binary::Kind kind, const Shape& shape, bool constant_first = false) {
  return [=](Builder& builder, ValueId x) {
    const ValueId y = builder.constant(seeded(shape));
    return constant_first ? builder.binary(kind, y, x) : builder.binary(kind, x, y);
  };
}

Body with_branch(Binary::Kind kind, const Body& branch) {
  return [=](Builder& builder, ValueId x) { return builder.binary(kind, x, branch(builder, x)); };
}

Body chain(const std::vector<Body>& bodies) {
  return [bodies](Builder& builder, ValueId x) {
    for (const Body& body : bodies) x = body(builder, x);
    return x;
  };
}

Body pointwise() { return one(Conv{kChannels}); }
Body gathered() {
  return [](Builder& builder, ValueId x) { return gather(builder, x, 1, {5, 0, 1, 1}, {4}); };
}
Body positive() { return one(Activation{Activation::sigmoid}); }

Bodies windows() {
  const Slide same{3, 2, 1, 0, 1};
  const Slide dilated{3, 1, 2, 2, 2};
  const Window ceiling = {Slide{2, 2}.padded_to_ceiling(kHeight), Slide{2, 2}};
  return {
      {"conv", one(Conv{6, square_window(3, 1, 1)})},
      {"strided conv", one(Conv{6, square_window(3, 2, 1)})},
      {"strided pointwise conv", one(Conv{6, square_window(1, 2)})},
      {"padded pointwise conv", one(Conv{6, square_window(1, 1, 1)})},
      {"conv padded at the end", one(Conv{6, {same, same}})},
      {"oblong conv", one(Conv{6, {Slide{1}, Slide{5, 2, 1, 2, 2}}})},
      {"dilated conv", one(Conv{6, {dilated, dilated}})},
      {"grouped conv", chain({one(Conv{6, square_window(3, 1, 1), 2}), one(Activation::relu())})},
      {"depthwise conv", one(Conv{kChannels, square_window(3, 2, 1), kChannels})},
      {"dilated depthwise conv", one(Conv{kChannels, {dilated, dilated}, kChannels})},
      {"depthwise conv with a multiplier", one(Conv{2 * kChannels, square_window(3), kChannels})},
      {"deconv", one(Deconv{6, square_window(4, 2, 1)})},
      {"deconv with extra outputs", one(Deconv{6, square_window(3, 2, 1), 1, {1, 1}})},
      {"grouped deconv", one(Deconv{6, square_window(2, 2), 2})},
      {"max pool", one(Pool{Pool::max, square_window(3, 2, 1)})},
      {"max pool that rounds down", one(Pool{Pool::max, square_window(2, 2)})},
      {"max pool that rounds up", one(Pool{Pool::max, ceiling})},
      {"average pool", one(Pool{Pool::average, square_window(3, 1, 1)})},
      {"average pool with its padding", one(Pool{Pool::average, square_window(3, 2, 1), true})},
      {"average pool that rounds up", one(Pool{Pool::average, ceiling, true, {1, 0}})},
      {"global average", [](Builder& builder, ValueId x) { return builder.global_pool(Pool::average, x); }},
      {"global max", [](Builder& builder, ValueId x) { return builder.global_pool(Pool::max, x); }},
  };
}

Bodies functions() {
  Bodies bodies;
  for (const Activation& activation : std::vector<Activation>{Activation::relu(),
                                                              {Activation::clamp, 0, 6},
                                                              {Activation::clamp, -0.5F, 0.25F},
                                                              {Activation::leaky, 0.1F},
                                                              {Activation::hard_sigmoid, 0.2F, 0.5F},
                                                              {Activation::hard_swish, 1.0F / 6, 0.5F},
                                                              {Activation::sigmoid},
                                                              {Activation::swish},
                                                              {Activation::tanh},
                                                              {Activation::exp}}) {
    // Once where it may be fused, and once alone.
    bodies.emplace_back(activation.attributes(),
                        with_branch(Binary::add, chain({one(activation), pointwise(), one(activation)})));
  }
  for (int kind = Unary::abs; kind <= Unary::cos; ++kind) {
    const Unary unary{static_cast<Unary::Kind>(kind), kind == Unary::power || kind == Unary::elu ? 1.5F : 0};
    const bool needs_positive = kind >= Unary::sqrt && kind <= Unary::log;
    bodies.emplace_back(unary.attributes(), needs_positive ? chain({positive(), one(unary)}) : one(unary));
  }
  return bodies;
}

Bodies arithmetic() {
  const Shape each_channel = {1, kChannels, 1, 1};
  const Body gate = chain({one(Reduce{Reduce::mean, {2, 4}}), reshaped({kChannels}), one(Gemm{3}),
                           one(Activation::relu()), one(Gemm{kChannels}), positive(), reshaped({kChannels, 1, 1})});
  Bodies bodies = {
      {"batch norm", chain({with_constant(Binary::multiply, each_channel), with_constant(Binary::add, each_channel)})},
      {"prelu", with_constant(Binary::prelu, each_channel)},
      {"one less x", with_constant(Binary::subtract, {1}, true)},
      {"a constant for each pixel", with_constant(Binary::add, {1, 1, kHeight, kWidth})},
      {"a constant for each column", with_constant(Binary::multiply, {kWidth})},
      {"channel gate", with_branch(Binary::multiply, gate)},
      {"pixel gate", with_branch(Binary::multiply, one(Conv{1}))},
      {"lrn", one(Lrn{5, 0.5F})},
      {"dense", chain({reshaped({-1}), one(Gemm{7}), one(Softmax{1})})},
      {"dense on tokens", chain({reshaped({kChannels, -1}), one(Transpose{{0, 2, 1}}), one(Gemm{7})})},
      {"layer norm",
       chain({reshaped({kChannels, -1}), one(Normalize{2}), with_constant(Binary::multiply, {kHeight * kWidth})})},
      {"group norm", [](Builder& builder, ValueId x) { return group_norm(builder, x, 2, 1e-5F); }},
      {"attention", chain({reshaped({-1, 12}),
                           [](Builder& builder, ValueId x) {
                             return builder.add(Attention{2, 2, 0.5F}, {x, one(Gemm{12})(builder, x), x});
                           }})},
  };
  for (int kind = Binary::add; kind <= Binary::min; ++kind) {
    const Binary binary{static_cast<Binary::Kind>(kind)};
    bodies.emplace_back(binary.attributes(), with_branch(binary.kind, chain({pointwise(), positive()})));
  }
  for (const Index axis : {1, 2, 3}) bodies.emplace_back("softmax " + std::to_string(axis), one(Softmax{axis}));
  for (const Reduce& reduce : {Reduce{Reduce::sum, {1, 2}}, Reduce{Reduce::mean, {2, 3}}, Reduce{Reduce::max, {1, 4}},
                               Reduce{Reduce::min, {3, 4}}, Reduce{Reduce::product, {1, 2}}}) {
    bodies.emplace_back("reduce " + reduce.attributes(), one(reduce));
  }
  return bodies;
}

Bodies movements() {
  const auto resize = [](Resize::Kind kind, Resize::Axis (*line_up)(Index, Index)) {
    return one(Resize{kind, {line_up(kHeight, 14), line_up(kWidth, 17)}});
  };
  const auto joined = [](Index axis) -> Body {
    return [=](Builder& builder, ValueId x) { return builder.add(Concat{axis}, {x, pointwise()(builder, x), x}); };
  };
  const auto padded = [](PadMode mode) -> Body {
    return [=](Builder& builder, ValueId x) { return pad(builder, x, {0, 0, 1, 2}, {0, 0, 2, 0}, mode, 0.5F); };
  };
  return {
      {"upsample", one(Resize{Resize::nearest, {{{2 * kHeight, 0.5}, {2 * kWidth, 0.5}}}})},
      {"linear resize", resize(Resize::linear, Resize::half_pixel)},
      {"linear resize by corners", resize(Resize::linear, Resize::align_corners)},
      {"nearest resize", resize(Resize::nearest, Resize::half_pixel)},
      {"pixel shuffle", [](Builder& builder, ValueId x) { return depth_to_space(builder, x, 2, false); }},
      {"depth to space", one(DepthToSpace{{2, 2}})},
      {"channel shuffle", one(Shuffle{2})},
      {"concat of channels", joined(1)},
      {"concat of columns", joined(3)},
      {"half of the channels", one(Slice{1, 4, 4})},
      {"crop", chain({one(Slice{2, 1, 6}), one(Slice{3, 2, 5})})},
      {"every other row", one(Slice{2, 1, 4, 2})},
      {"mirror", one(Slice{3, kWidth - 1, kWidth, -1})},
      {"gather", gathered()},
      {"constant padding", padded(PadMode::constant)},
      {"reflected padding", padded(PadMode::reflect)},
      {"padding of channels", one(Pad{{0, 0, 0, 0}, {0, 4, 0, 0}})},
      {"detector's head", chain({pointwise(), one(Transpose{{0, 2, 3, 1}}), reshaped({-1, 4})})},
      {"transpose of five axes", chain({reshaped({2, 4, kHeight, kWidth}), one(Transpose{{0, 3, 1, 4, 2}})})},
      {"flatten", chain({pointwise(), reshaped({-1})})},
      {"nothing at all", chain({})},
  };
}

Body with_number(const Op& op, float number) {
  return [=](Builder& builder, ValueId x) { return builder.elementwise(op, {x, builder.scalar_like(x, number)}); };
}

Body of_branches(const Op& op, const std::vector<Body>& branches) {
  return [=](Builder& builder, ValueId x) {
    std::vector<ValueId> inputs(branches.size());
    std::ranges::transform(branches, inputs.begin(), [&](const Body& branch) { return branch(builder, x); });
    return builder.elementwise(op, inputs);
  };
}

struct TypedBody {
  std::string name;
  DataType input;
  Body body;
};

std::vector<TypedBody> choices() {
  using enum DataType;
  const Body same = chain({});
  const Body above = with_number(Compare{Compare::greater}, 0);
  const Body below = with_number(Compare{Compare::less}, 2);
  const Body between = of_branches(Binary{Binary::min}, {above, below});
  const Body tripled = with_number(Binary{Binary::multiply}, 3);
  const Body has_peak = chain({one(Reduce{Reduce::max, {1, 2}}), with_number(Compare{Compare::greater}, 2)});
  const auto position = [](Index axis, bool largest) -> Body {
    return [=](Builder& builder, ValueId x) { return arg_extreme(builder, x, axis, largest); };
  };
  std::vector<TypedBody> bodies = {
      {"where", f32, of_branches(Where(), {above, same, tripled})},
      {"where by pixel", f32, of_branches(Where(), {has_peak, same, tripled})},
      {"where on i16", i16, of_branches(Where(), {above, same, tripled})},
      {"where on booleans", f32, of_branches(Where(), {has_peak, above, below})},
      {"not and", f32, chain({between, with_number(Compare{Compare::equal}, 0)})},
      {"or", f32, of_branches(Binary{Binary::max}, {between, has_peak})},
      {"exclusive or", f32, of_branches(Compare{Compare::not_equal}, {above, below})},
      {"any", f32, chain({between, one(Reduce{Reduce::max, {1, 2}})})},
      {"argmax", f32, position(1, true)},
      {"argmin of u16", u16, position(3, false)},
  };
  for (int kind = Compare::equal; kind <= Compare::greater_equal; ++kind) {
    const Compare compare{static_cast<Compare::Kind>(kind)};
    bodies.push_back({compare.attributes(), f32, with_number(compare, 0.5F)});
  }
  return bodies;
}

std::vector<TypedBody> integer_arithmetic() {
  using enum DataType;
  const Body small_divisor = with_number(Modulo{true}, 5);  // zero, too
  std::vector<TypedBody> bodies = {
      {"cast to i32", f32, one(Cast{i32})},
      {"cast to u8", f32, chain({with_number(Binary{Binary::multiply}, 101), one(Cast{u8})})},
      {"cast to i8", i32, one(Cast{i8})},
      {"cast to booleans", f32, one(Cast{boolean})},
      {"cast from u8", u8, chain({one(Cast{f32}), with_number(Binary{Binary::multiply}, 0.5F)})},
      {"division by a number", i32, with_number(Binary{Binary::divide}, 41)},
      {"division by a tensor", i32, with_branch(Binary::divide, small_divisor)},
      {"floored modulo", i64, with_number(Modulo{false}, -7)},
      {"real modulo", f32, with_number(Modulo{false}, 2)},
      {"sum of u8", u8, one(Reduce{Reduce::sum, {1, 2}})},
      {"padding of i16", i16, one(Pad{{0, 0, 1, 0}, {0, 0, 0, 2}, -3})},
      {"gather of i32", i32, gathered()},
  };
  for (const DataType type : {i8, u8, i16, u16}) {
    const Body factor = chain({with_number(Binary{Binary::subtract}, 100), with_branch(Binary::add, chain({}))});
    bodies.push_back({fmt::format("overflow of {}", type_name(type)), type, with_branch(Binary::multiply, factor)});
  }
  return bodies;
}

// Real numbers are a few halves, so that many are equal. Integers fill up to 16 bits.
Tensor typed_input(const Shape& shape, DataType type) {
  Tensor input = seeded_tensor(shape, 1);
  for (float& value : input.values) value = is_integral(type) ? std::round(value * 32767) : std::round(value * 8) / 2;
  return input.as(type);
}

}  // namespace

std::vector<TypedSample> typed_samples(Index batch) {
  const Shape shape = {batch, kChannels, 3, 5};
  std::vector<TypedSample> samples;
  for (const std::vector<TypedBody>& bodies : {choices(), integer_arithmetic()}) {
    for (const auto& [name, type, body] : bodies) {
      Builder builder;
      builder.start_layer("layer");
      builder.output("y", body(builder, builder.input("x", shape, false, type)));
      samples.push_back({name, builder.finish(), typed_input(shape, type)});
    }
  }
  return samples;
}

std::vector<SampleModel> sample_models(Index batch) {
  std::vector<SampleModel> samples;
  for (const Bodies& bodies : {windows(), functions(), arithmetic(), movements()}) {
    for (const auto& [name, body] : bodies) {
      Builder builder;
      builder.start_layer("layer");
      builder.output("y", body(builder, builder.input("x", {batch, kChannels, kHeight, kWidth})));
      samples.push_back({name, {builder.finish()}});
    }
  }
  return samples;
}

Graph united_samples(Index batch) {
  Graph all;
  for (const SampleModel& sample : sample_models(batch)) {
    const Graph& graph = sample.model.graph;
    const ValueId shift = all.values.size();
    std::ranges::copy(graph.values, std::back_inserter(all.values));
    for (Node node : graph.nodes) {
      for (ValueId& input : node.inputs) input += shift;
      for (ValueId& output : node.outputs) output += shift;
      all.nodes.push_back(std::move(node));
    }
    for (const auto side : {&Graph::inputs, &Graph::outputs}) {
      for (const Port& port : graph.*side) (all.*side).push_back({sample.name + "/" + port.name, port.value + shift});
    }
  }
  return all;
}

std::vector<float> run_on(const Graph& graph, const std::vector<float>& input) {
  const Shape& shape = graph.shape(graph.inputs[0].value);
  if (element_count(shape) != std::ssize(input)) throw std::logic_error("the test's input has the wrong size");
  return evaluate(optimize(graph), find_provider("simd"), 1, {{shape, input}})[0].values;
}

}  // namespace ridge
