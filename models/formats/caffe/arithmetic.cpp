// The layers that compute without weights.
#include <cmath>
#include <numeric>

#include "graphs/ir/decompositions.h"
#include "models/formats/caffe/layers.h"
#include "models/formats/common/pooling.h"
#include "support/error.h"

namespace ridge::caffe {
namespace {

ValueId affine(Builder& builder, ValueId x, float scale, float shift = 0) {
  if (scale != 1) x = builder.with_scalar(Binary::multiply, x, scale);
  return shift != 0 ? builder.with_scalar(Binary::add, x, shift) : x;
}

Outputs add_op(Layer& layer, const Op& op) { return {layer.builder.add(op, {layer.only_input()})}; }

Outputs relu(Layer& layer) {
  const float slope = layer.message.relu_param().negative_slope();
  return add_op(layer, slope == 0 ? Activation::relu() : Activation{Activation::leaky, slope});
}

Outputs relu6(Layer& layer) {
  if (layer.message.relu_param().negative_slope() != 0 || layer.message.relu6_param().negative_slope() != 0) {
    fail("its negative_slope is not supported");
  }
  return add_op(layer, Activation{Activation::clamp, 0, 6});
}

Outputs clip(Layer& layer) {
  layer.expect_text();
  const schema::Clip& s = layer.message.clip_param();
  if (!s.has_min() || !s.has_max()) fail("it needs a min and a max");
  return add_op(layer, Activation{Activation::clamp, s.min(), s.max()});
}

Outputs swish(Layer& layer) {
  layer.expect_text();
  const float beta = layer.message.swish_param().beta();
  if (beta == 1) return add_op(layer, Activation{Activation::swish});
  const ValueId gate = layer.builder.activate(affine(layer.builder, layer.only_input(), beta), {Activation::sigmoid});
  return {layer.builder.binary(Binary::multiply, layer.only_input(), gate)};
}

Outputs threshold(Layer& layer) {
  const ValueId excess = affine(layer.builder, layer.only_input(), 1, -layer.message.threshold_param().threshold());
  return {layer.builder.activate(layer.builder.add(Unary{Unary::sign}, {excess}), Activation::relu())};
}

Outputs shifted_power(Layer& layer) {
  const schema::Power& s = layer.message.power_param();
  return {power(layer.builder, affine(layer.builder, layer.only_input(), s.scale(), s.shift()), s.power())};
}

// A base of -1 stands for e.
float log_of_base(const schema::Exponential& settings) {
  if (settings.base() == -1) return 1;
  if (!(settings.base() > 0)) fail("its base of {} is not positive", settings.base());
  return std::log(settings.base());
}

Outputs exponential(Layer& layer) {
  const schema::Exponential& s = layer.message.exp_param();
  const ValueId x = affine(layer.builder, layer.only_input(), s.scale() * log_of_base(s), s.shift() * log_of_base(s));
  return {layer.builder.activate(x, {Activation::exp})};
}

Outputs logarithm(Layer& layer) {
  const schema::Exponential& s = layer.message.log_param();
  const ValueId x = affine(layer.builder, layer.only_input(), s.scale(), s.shift());
  return {affine(layer.builder, layer.builder.add(Unary{Unary::log}, {x}), 1 / log_of_base(s))};
}

Outputs dropout(Layer& layer) {
  const schema::Dropout& s = layer.message.dropout_param();
  if (layer.is_training() && s.dropout_ratio() != 0) fail("with phase: TRAIN it drops values at random");
  return {affine(layer.builder, layer.only_input(), s.scale_train() ? 1 : 1 - s.dropout_ratio())};
}

Outputs eltwise(Layer& layer) {
  const schema::Eltwise& s = layer.message.eltwise_param();
  const Binary::Kind kind = std::array{Binary::multiply, Binary::add, Binary::max}[s.operation()];
  const bool weighs = kind == Binary::add && !s.coeff().empty();
  if (weighs && s.coeff_size() != std::ssize(layer.inputs)) fail("it needs a coeff for each bottom");
  const auto term = [&](int i) { return affine(layer.builder, layer.inputs[i], weighs ? s.coeff(i) : 1); };
  ValueId result = term(0);
  for (int i = 1; i < std::ssize(layer.inputs); ++i) result = layer.builder.add(Binary{kind}, {result, term(i)});
  return {result};
}

Outputs axpy(Layer& layer) {
  layer.expect_inputs(3, 3);
  const ValueId product = binary_at(layer.builder, Binary::multiply, layer.inputs[1], layer.inputs[0], 0);
  return {layer.builder.add(Binary{Binary::add}, {product, layer.inputs[2]})};
}

Outputs pooling(Layer& layer) {
  const schema::Pooling& s = layer.message.pooling_param();
  if (s.pool() == schema::Pooling::STOCHASTIC) fail("stochastic pooling is not supported");
  if (layer.message.top_size() > 1) fail("its second top, the mask, is not supported");
  const Pool::Kind kind = s.pool() == schema::Pooling::MAX ? Pool::max : Pool::average;
  if (s.global_pooling()) return {layer.builder.global_pool(kind, layer.only_input())};
  // Forks store ceil_mode, which means the opposite, under the number of round_mode.
  if (s.has_round_mode()) layer.expect_text();
  const Pool pool{kind, window_of(s), kind == Pool::average};
  const bool rounds_up = s.ceil_mode() && s.round_mode() == schema::Pooling::CEIL;
  return {pool_with_empty_windows(layer.builder, layer.only_input(),
                                  rounds_up ? rounded_up(pool, image_shape(layer.shape())) : pool)};
}

Outputs lrn(Layer& layer) {
  const schema::Lrn& s = layer.message.lrn_param();
  const Index size = s.local_size();
  if (s.norm_region() == schema::Lrn::ACROSS_CHANNELS) return add_op(layer, Lrn{size, s.alpha(), s.beta(), s.k()});
  if (size % 2 == 0) fail("its local_size of {} is not odd", size);
  Builder& builder = layer.builder;
  const ValueId x = layer.only_input();
  const ValueId mean = builder.add(Pool{Pool::average, square_window(size, 1, size / 2), true}, {power(builder, x, 2)});
  // Within a channel, Caffe adds 1 whatever k is.
  return {builder.binary(Binary::multiply, x, power(builder, affine(builder, mean, s.alpha(), 1), -s.beta()))};
}

// Unlike other norms, this adds epsilon after the root.
Outputs mvn(Layer& layer) {
  const schema::Mvn& s = layer.message.mvn_param();
  Builder& builder = layer.builder;
  const Reduce mean{Reduce::mean, {s.across_channels() ? 1 : 2, layer.rank()}};
  const ValueId centred = builder.binary(Binary::subtract, layer.only_input(), add_op(layer, mean)[0]);
  if (!s.normalize_variance()) return {centred};
  const ValueId deviation = power(builder, builder.add(mean, {power(builder, centred, 2)}), 0.5F);
  return {builder.binary(Binary::divide, centred, affine(builder, deviation, 1, s.eps()))};
}

Outputs reduction(Layer& layer) {
  const schema::Reduction& s = layer.message.reduction_param();
  Builder& builder = layer.builder;
  ValueId x = layer.only_input();
  if (s.operation() == schema::Reduction::ASUM) x = builder.add(Unary{Unary::abs}, {x});
  if (s.operation() == schema::Reduction::SUMSQ) x = power(builder, x, 2);
  Shape axes(layer.rank() - layer.inner_axis(s.axis()));
  std::iota(axes.begin(), axes.end(), layer.inner_axis(s.axis()));
  const Reduce::Kind kind = s.operation() == schema::Reduction::MEAN ? Reduce::mean : Reduce::sum;
  return {affine(builder, reduce(builder, kind, x, axes, false), s.coeff())};
}

// The last position at which the input equals its maximum.
Outputs argmax(Layer& layer) {
  const schema::ArgMax& s = layer.message.argmax_param();
  if (!s.has_axis() || s.top_k() != 1) fail("it is supported only with an axis, and a top_k of 1");
  Builder& builder = layer.builder;
  const Index axis = layer.inner_axis(s.axis());
  const Reduce greatest{Reduce::max, {axis, axis + 1}};
  const ValueId peak = add_op(layer, greatest)[0];
  if (s.out_max_val()) return {peak};
  const ValueId gap = builder.binary(Binary::subtract, layer.only_input(), peak);
  const ValueId is_peak = affine(builder, builder.add(Unary{Unary::sign}, {gap}), 1, 1);
  const Constant positions({layer.shape()[axis]}, [](Index first, std::span<float> values) {
    std::iota(values.begin(), values.end(), static_cast<float>(first));
  });
  return {builder.add(greatest, {binary_at(builder, Binary::multiply, is_peak, builder.constant(positions), axis)})};
}

}  // namespace

LayerTable arithmetic_layers() {
  return {
      {"absval", [](Layer& layer) { return add_op(layer, Unary{Unary::abs}); }},
      {"argmax", argmax},
      {"axpy", axpy},
      {"bnll", [](Layer& layer) { return add_op(layer, Unary{Unary::softplus}); }},
      {"clip", clip},
      {"dropout", dropout},
      {"eltwise", eltwise},
      {"elu",
       [](Layer& layer) {
         return add_op(layer, Unary{Unary::elu, layer.message.elu_param().alpha()});
       }},
      {"exp", exponential},
      {"log", logarithm},
      {"lrn", lrn},
      {"mish", [](Layer& layer) { return add_op(layer, Unary{Unary::mish}); }},
      {"mvn", mvn},
      {"pooling", pooling},
      {"power", shifted_power},
      {"reduction", reduction},
      {"relu", relu},
      {"relu6", relu6},
      {"sigmoid", [](Layer& layer) { return add_op(layer, Activation{Activation::sigmoid}); }},
      {"softmax",
       [](Layer& layer) { return add_op(layer, Softmax{layer.inner_axis(layer.message.softmax_param().axis())}); }},
      {"swish", swish},
      {"tanh", [](Layer& layer) { return add_op(layer, Activation{Activation::tanh}); }},
      {"threshold", threshold},
  };
}

}  // namespace ridge::caffe
