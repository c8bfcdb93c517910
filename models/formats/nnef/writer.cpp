#include "models/formats/nnef/writer.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>
#include <cfloat>
#include <cmath>
#include <map>
#include <numeric>
#include <span>

#include "graphs/passes/decompose.h"
#include "models/formats/common/synthetic_mark.h"
#include "models/formats/common/writing.h"
#include "models/formats/nnef/tensor_file.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::nnef {
namespace {

std::string identifier_for(std::string name) {
  static const std::set<std::string> keywords = {
      "version", "extension", "graph", "fragment", "tensor",   "integer",  "scalar",    "logical", "string", "true",
      "false",   "for",       "in",    "yield",    "shape_of", "range_of", "length_of", "if",      "else"};
  name = safe_name(std::move(name), "");
  return std::isdigit(name[0]) != 0 || keywords.contains(name) ? "t_" + name : name;
}

// The syntax has no infinity.
std::string scalar_text(float value) { return fmt::format("{:.8e}", std::clamp(value, -FLT_MAX, FLT_MAX)); }
std::string array_text(const Shape& values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

std::string padding_text(const Shape& before, const Shape& after) {
  std::vector<std::string> pairs;
  for (std::size_t i = 0; i < before.size(); ++i) pairs.push_back(fmt::format("({}, {})", before[i], after[i]));
  return fmt::format("padding = [{}]", fmt::join(pairs, ", "));
}

std::string slides_text(std::span<const Slide> slides) {
  const auto each = [&](Index Slide::*field) { return each_slide(slides, field); };
  return fmt::format("{}, stride = {}, dilation = {}", padding_text(each(&Slide::pad_before), each(&Slide::pad_after)),
                     array_text(each(&Slide::stride)), array_text(each(&Slide::dilation)));
}

// The whole factors by which a resize enlarges, if NNEF has its sampling mode.
std::optional<Shape> upsampling_factors(const Resize& resize, const Shape& input) {
  const Shape factors = {resize.axes[0].size / input[2], resize.axes[1].size / input[3]};
  const bool whole = factors[0] * input[2] == resize.axes[0].size && factors[1] * input[3] == resize.axes[1].size;
  const bool usual = resize.kind == Resize::nearest ? samples_as(resize, input, Sampling::asymmetric)
                                                    : sampling_of(resize, input).has_value();
  return whole && usual ? std::optional(factors) : std::nullopt;
}

class GraphWriter {
 public:
  explicit GraphWriter(Graph graph) : writing_(std::move(graph), identifier_for) {}

  Written write(const Path& name) {
    for (const Port& port : writing_.graph().inputs) {
      assign(writing_.name(port.value), "external<scalar>", "shape = " + array_text(writing_.shape(port.value)));
    }
    writing_.write_nodes("NNEF", [&](const Node& node) {
      node_ = &node;
      std::visit([&](const auto& op) { put(op); }, node.op);
    });
    Written written = writing_.ports();
    const Path folder = lower_case(name.string()) == "graph.nnef" ? Path() : name;
    written.files = {
        {folder.empty() ? name : folder / "graph.nnef",
         fmt::format("version 1.0;\n\ngraph network( {} ) -> ( {} )\n{{\n{}}}\n",
                     fmt::join(names_of(written.inputs), ", "), fmt::join(names_of(written.outputs), ", "), body_)}};
    constexpr std::size_t kReserved = 96;  // these last bytes of a tensor file's header have no meaning
    for (Written::File& file : variables_) {
      written.files.push_back({folder / file.path, std::move(file.bytes), std::string(kSyntheticMark), kReserved});
    }
    return written;
  }

 private:
  const Shape& input_shape() const { return writing_.shape(node_->inputs[0]); }

  void assign(const std::string& name, const std::string& operation, const std::string& arguments) {
    body_ += fmt::format("    {} = {}({});\n", name, operation, arguments);
  }

  // Labels are numbered, since names that differ only in letter case would share a file on some systems.
  std::string variable(const std::string& role, const Constant& values) {
    std::string name = writing_.fresh_name(node_->name + "_" + role);
    const std::string label = fmt::format("variable{}", variables_.size() + 1);
    assign(name, "variable<scalar>", fmt::format("shape = {}, label = '{}'", array_text(values.shape()), label));
    variables_.push_back({file_of_label(label), tensor_file_bytes(values)});
    return name;
  }

  std::string operands() {
    std::vector<std::string> names;
    for (const ValueId input : node_->value_inputs()) {
      const std::optional<Constant>& constant = writing_.constant(input);
      if (constant && !constants_.contains(input)) constants_[input] = variable("constant", *constant);
      names.push_back(constant ? constants_[input] : writing_.name(input));
    }
    return fmt::format("{}", fmt::join(names, ", "));
  }

  // The current node as one operation, with `more` after its own inputs.
  void as(const std::string& operation, const std::string& more = "") {
    assign(writing_.name(node_->output()), operation, operands() + (more.empty() ? "" : ", ") + more);
  }

  std::string with_bias(const Constant& weights) {
    const std::optional<Constant> bias = writing_.graph().parameters(*node_).bias;
    const std::string filter = variable("weights", weights);
    return filter + ", " + (bias ? variable("bias", bias->reshaped({1, bias->size()})) : "0.0");
  }

  void convolve(std::span<const Slide> window, Index groups) {
    as("conv",
       fmt::format("{}, {}, groups = {}", with_bias(writing_.graph().weights(*node_)), slides_text(window), groups));
  }
  void put(const Conv& conv) { convolve(conv.window, conv.groups); }
  void put(const Conv3d& conv) { convolve(volume_window(conv), conv.plane.groups); }

  void deconvolve(std::span<const Slide> window, Index groups) {
    as("deconv",
       fmt::format("{}, {}, output_shape = {}, groups = {}", with_bias(filters_by_input(writing_.graph(), *node_)),
                   slides_text(window), array_text(writing_.shape(node_->output())), groups));
  }
  void put(const Deconv& deconv) { deconvolve(deconv.window, deconv.groups); }
  void put(const Deconv3d& deconv) { deconvolve(volume_window(deconv), deconv.plane.groups); }

  void put(const Gemm& /*op*/) { as("linear", with_bias(writing_.graph().weights(*node_))); }
  void put(const MatMul& /*op*/) { as("matmul"); }

  // A pooling names the batch and the channels too.
  void pooling(Pool::Kind kind, std::span<const Slide> window, bool counts_padding) {
    std::vector<Slide> slides(2);
    slides.insert(slides.end(), window.begin(), window.end());
    as(kind == Pool::max ? "max_pool" : "avg_pool",
       fmt::format("size = {}, border = '{}', {}", array_text(each_slide(slides, &Slide::kernel)),
                   counts_padding ? "constant" : "ignore", slides_text(slides)));
  }
  void put(const Pool& pool) { pooling(pool.kind, pool.window, pool.divides_by_padding(input_shape())); }
  void put(const Pool3d& pool) {
    pooling(pool.plane.kind, volume_window(pool), pool.plane.kind == Pool::average && pool.plane.count_padding);
  }

  void put(const Activation& activation) {
    if (activation == Activation::relu()) return as("relu");
    switch (activation.kind) {
      case Activation::clamp: return as("clamp", scalar_text(activation.a) + ", " + scalar_text(activation.b));
      case Activation::leaky: return as("leaky_relu", "alpha = " + scalar_text(activation.a));
      case Activation::sigmoid: return as("sigmoid");
      case Activation::swish: return as("silu");
      case Activation::tanh: return as("tanh");
      case Activation::exp: return as("exp");
      default: fail_lacking(*node_);
    }
  }

  void put(const Unary& unary) {
    static const std::map<Unary::Kind, std::string> operations = {
        {Unary::abs, "abs"},           {Unary::sqrt, "sqrt"}, {Unary::reciprocal, "rcp"},
        {Unary::log, "log"},           {Unary::gelu, "gelu"}, {Unary::floor, "floor"},
        {Unary::softplus, "softplus"}, {Unary::ceil, "ceil"}, {Unary::sign, "sign"},
        {Unary::sin, "sin"},           {Unary::cos, "cos"}};
    if (unary.kind == Unary::power) return as("pow", scalar_text(unary.a));
    if (unary.kind == Unary::elu) return as("elu", "alpha = " + scalar_text(unary.a));
    if (!operations.contains(unary.kind)) fail_lacking(*node_);
    as(operations.at(unary.kind));
  }

  void put(const Binary& binary) { as(std::array{"add", "sub", "mul", "div", "max", "min", "prelu"}[binary.kind]); }

  void put(const Lrn& lrn) {
    as("local_response_normalization",
       fmt::format("size = [1, {}, 1, 1], alpha = {}, beta = {}, bias = {}", lrn.size, scalar_text(lrn.alpha),
                   scalar_text(lrn.beta), scalar_text(lrn.bias)));
  }

  void put(const Softmax& softmax) { as("softmax", "axes = " + array_text({softmax.axis})); }

  void put(const Reduce& reduce) {
    if (reduce.kind == Reduce::product) fail_lacking(*node_);
    Shape axes(reduce.axes.size());
    std::iota(axes.begin(), axes.end(), reduce.axes.begin);
    as(std::array{"sum_reduce", "mean_reduce", "max_reduce", "min_reduce"}[reduce.kind], "axes = " + array_text(axes));
  }

  void put(const Resize& resize) {
    const std::string factors = "factor = " + array_text(upsampling_factors(resize, input_shape()).value());
    if (resize.kind == Resize::nearest) return as("nearest_upsample", factors);
    const auto sampling = static_cast<std::size_t>(sampling_of(resize, input_shape()).value());
    as("multilinear_upsample", fmt::format("{}, method = '{}', border = 'replicate'", factors,
                                           std::array{"asymmetric", "symmetric", "aligned"}[sampling]));
  }

  void put(const Concat& concat) {
    assign(writing_.name(node_->output()), "concat", fmt::format("[{}], axis = {}", operands(), concat.axis));
  }

  void put(const Slice& part) {
    as("slice", fmt::format("axes = [{}], begin = [{}], end = [{}]", part.axis, part.begin, part.begin + part.count));
  }

  void put(const Pad& pad) { as("pad", padding_text(pad.before, pad.after) + ", value = " + scalar_text(pad.value)); }
  void put(const Transpose& transpose) { as("transpose", "axes = " + array_text(transpose.order)); }
  void put(const Reshape& reshape) { as("reshape", "shape = " + array_text(reshape.shape)); }

  template <class Other>
  void put(const Other& /*op*/) {
    fail_lacking(*node_);
  }

  Writing writing_;
  std::string body_;
  std::vector<Written::File> variables_;
  std::map<ValueId, std::string> constants_;  // those that have a variable already
  const Node* node_ = nullptr;
};

bool needs_decomposition(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  if (const auto* pool = operator_of<Pool>(&node))
    return pool->is_global(input) || counts_part_of_padding(*pool, input);
  if (const auto* activation = operator_of<Activation>(&node)) {
    const bool half_open = !std::isfinite(activation->a + activation->b) && *activation != Activation::relu();
    return half_open || activation->kind == Activation::hard_sigmoid || activation->kind == Activation::hard_swish;
  }
  if (const auto* unary = operator_of<Unary>(&node))
    return unary->kind == Unary::gelu_tanh || unary->kind == Unary::mish;
  if (const auto* resize = operator_of<Resize>(&node)) return !upsampling_factors(*resize, input);
  return is_one_of<Gemm, Normalize, DepthToSpace, Shuffle, Gather, Slice>(node);
}

}  // namespace

bool keeps_whole(const Graph& /*graph*/, const Node& node) {
  if (const auto* matmul = operator_of<MatMul>(&node)) return !matmul->transposes_left && !matmul->transposes_right;
  if (const auto* pool = operator_of<Pool3d>(&node)) return !counts_part_of_padding(*pool);
  return is_one_of<Conv3d, Deconv3d>(node);
}

Written write(const Graph& graph, const Path& name) {
  return GraphWriter(decompose_nodes(graph, needs_decomposition)).write(name);
}

}  // namespace ridge::nnef
