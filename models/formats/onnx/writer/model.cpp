// The file as a whole: its ports, its operator set, and which operators it has.
#include <onnx/onnx_pb.h>

#include <algorithm>
#include <optional>
#include <vector>

#include "graphs/passes/decompose.h"
#include "graphs/passes/exact_division.h"
#include "models/formats/common/protobuf.h"
#include "models/formats/common/writing.h"
#include "models/formats/onnx/tensors.h"
#include "models/formats/onnx/writer.h"
#include "models/formats/onnx/writer/layers.h"
#include "models/formats/onnx/writer/node_writer.h"
#include "models/formats/onnx/writer/operators.h"

namespace ridge::onnx_format {
namespace {

// An older set reaches more consumers.
constexpr Index kUsualOperatorSet = 17;

Index operator_set_for(const Node& node) {
  if (is_one_of<RmsNorm>(node)) return 23;
  if (has_kind<Unary>(&node, Unary::gelu) || has_kind<Unary>(&node, Unary::gelu_tanh)) return 20;
  const auto* pool = operator_of<Pool>(&node);
  const auto* deep = operator_of<Pool3d>(&node);
  if (pool != nullptr && pool->kind == Pool::average && is_dilated(pool->window)) return 19;
  if (deep != nullptr && deep->plane.kind == Pool::average && is_dilated(volume_window(*deep))) return 19;
  if (has_kind<Scatter>(&node, Scatter::max) || has_kind<Scatter>(&node, Scatter::min)) return 18;
  return has_kind<Unary>(&node, Unary::mish) ? 18 : kUsualOperatorSet;
}

Index ir_version_for(Index operator_set) { return operator_set >= 23 ? 11 : (operator_set >= 19 ? 9 : 8); }

// Real numbers are f32 inside the network, so a port of another floating-point type gets a Cast, and this returns true.
// A quantised port is f32, since the file would not give it a scale.
bool declare(writer::NodeWriter& out, onnx::ValueInfoProto& declared, const Port& port, Written::Port& written) {
  Writing& writing = out.writing();
  const DataType own = writing.type(port.value);
  const DataType chosen = is_integral(own) || traits_of(port.type).kind != TypeTraits::floating ? own : port.type;
  written.loses_type = chosen == DataType::f32 && port.type != chosen;
  if (chosen != own) out.rename(port.value, writing.fresh_name(written.name + "_f32"));
  declared.set_name(written.name);
  onnx::TypeProto::Tensor& type = *declared.mutable_type()->mutable_tensor_type();
  type.set_elem_type(onnx_type_number(chosen));
  onnx::TensorShapeProto& shape = *type.mutable_shape();
  for (const Index size : writing.shape(port.value)) shape.add_dim()->set_dim_value(size);
  return chosen != own;
}

bool needs_decomposition(const Graph& graph, const Node& node) {
  const Shape& input = graph.shape(node.inputs[0]);
  if (const auto* pool = operator_of<Pool>(&node)) {
    return pads_past_kernel(pool->window) || counts_part_of_padding(*pool, input);
  }
  if (const auto* activation = operator_of<Activation>(&node)) {
    return activation->kind == Activation::swish ||
           (activation->kind == Activation::hard_swish && *activation != kUsualHardSwish);
  }
  if (const auto* resize = operator_of<Resize>(&node)) return !writer::has_resize_modes(*resize, input);
  if (const auto* spread = operator_of<DepthToSpace>(&node)) {
    return spread->block[0] != spread->block[1] || is_integral(graph.type(node.output()));
  }
  // On real numbers, Mod only truncates.
  if (const auto* modulo = operator_of<Modulo>(&node)) return !modulo->truncated;
  return operator_of<Binary>(&node) != nullptr && graph.shape(node.output()) != input;
}

}  // namespace

bool keeps_whole(const Graph& graph, const Node& node) {
  if (const auto* matmul = operator_of<MatMul>(&node)) return !matmul->transposes_left && !matmul->transposes_right;
  if (const auto* recurrent = operator_of<Recurrent>(&node)) return writer::has_named_activations(*recurrent);
  if (const auto* pool = operator_of<Pool3d>(&node)) {
    return !pads_past_kernel(volume_window(*pool)) && !counts_part_of_padding(*pool);
  }
  if (const auto* norm = operator_of<RmsNorm>(&node)) {
    return norm_operand(graph, node, 1, {norm->axis, std::ssize(graph.shape(node.output()))}).has_value();
  }
  if (is_one_of<DynamicGemm, DynamicConv>(node)) {
    const std::optional<Quantization> quantization = graph.parameters(node).quantization;
    return quantization && quantization->fits_a_byte();
  }
  // A LayerNorm comes as a Normalize, which is written with the scale and the shift after it.
  return is_one_of<Conv3d, Deconv3d, GroupNorm, CumSum>(node);
}

Written write(const Graph& graph, const Path& name) {
  Writing writing(with_exact_division(decompose_nodes(graph, needs_decomposition)), sanitizer_keeping("-./:"));
  const Graph& own = writing.graph();
  Index operator_set = kUsualOperatorSet;
  for (const Node& node : own.nodes) operator_set = std::max(operator_set, operator_set_for(node));
  onnx::ModelProto model;
  model.set_ir_version(ir_version_for(operator_set));
  model.set_producer_name("ridge");
  model.add_opset_import()->set_version(operator_set);
  onnx::GraphProto& file = *model.mutable_graph();
  file.set_name("network");

  writer::NodeWriter out(writing, file, operator_set);
  Written written = writing.ports();
  for (std::size_t i = 0; i < own.inputs.size(); ++i) {
    if (declare(out, *file.add_input(), own.inputs[i], written.inputs[i])) {
      out.add_cast(written.inputs[i].name, DataType::f32, out.name_of(own.inputs[i].value));
    }
  }
  std::vector<Port> cast_outputs;
  for (std::size_t i = 0; i < own.outputs.size(); ++i) {
    if (declare(out, *file.add_output(), own.outputs[i], written.outputs[i])) cast_outputs.push_back(own.outputs[i]);
  }
  writing.write_nodes("ONNX", [&](const Node& node) {
    out.start(node);
    writer::put_node(out);
  });
  for (const Port& port : cast_outputs) out.add_cast(out.name_of(port.value), port.type, writing.name(port.value));
  written.files = {{name, message_bytes(model), mark_in_field(onnx::ModelProto::kDocStringFieldNumber)}};
  return written;
}

}  // namespace ridge::onnx_format
