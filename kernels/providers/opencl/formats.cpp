#include "kernels/providers/opencl/formats.h"

#include "support/error.h"

namespace ridge::opencl {
namespace {

Index format_type(DataType type) {
  switch (type) {
    case DataType::f32: return kF32;
    case DataType::f16: return kF16;
    case DataType::bf16: return kBf16;
    case DataType::qint8: return kQuantized;
    default: fail<Unsupported>("{} is not a type of real tensors", type_name(type));
  }
}

// The activation that kernels know it as, if an epilogue is a GELU after at most a residual.
std::optional<Index> final_gelu(const Problem& problem) {
  const std::size_t before = problem.basic_epilogue().residual ? 1 : 0;
  if (problem.epilogue.size() != before + 1 || problem.epilogue.back().kind != PostOp::apply) return std::nullopt;
  switch (problem.epilogue.back().function.kind) {
    case Unary::gelu: return kGeluByErf;
    case Unary::gelu_tanh: return kGeluByTanh;
    default: return std::nullopt;
  }
}

// The inputs of an addition are multiplied as they are read. Everything else is read in steps.
void use_integer_arithmetic(Formats& formats, const Problem& problem, const Requantization& steps) {
  const bool adds = std::holds_alternative<Binary>(problem.op);
  for (std::size_t i = 0; i < formats.inputs.size(); ++i) {
    if (adds) {
      formats.inputs[i].scaling = {steps.multipliers[i], 0};
    } else {
      formats.inputs[i].type = kSteps;
    }
  }
  if (formats.output.type != kQuantized) return;
  formats.output.type = kSteps;
  formats.output.scaling = {1, 0, steps.low, steps.high};
  formats.post_ops.activation = Index{kIdentity};
  if (has_weights(problem.op)) return;  // each channel has its own multiplier and offset
  formats.output.scaling.scale = adds ? 1 : steps.multipliers[0];
  formats.output.scaling.zero = steps.offsets[0];
}

}  // namespace

Format::Format(const Encoding& encoding)
    : element(encoding.type),
      type(format_type(encoding.type)),
      scaling{encoding.scale, static_cast<float>(encoding.zero), static_cast<float>(encoding.lowest),
              static_cast<float>(encoding.highest)} {}

Operand Format::at(const Buffer& buffer, Index dense_stride) const {
  return {buffer.memory,
          {offset_of(buffer, element), buffer.pixel_stride > 0 ? buffer.pixel_stride : dense_stride, scaling}};
}

Formats::Formats(const Request& request) : output(request.problem.output_encoding()) {
  const Problem& problem = request.problem;
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) inputs.emplace_back(problem.input_encoding(i));
  const auto* activation = std::get_if<Activation>(&problem.op);
  post_ops = post_ops_of(activation != nullptr ? BasicEpilogue{false, *activation} : problem.basic_epilogue());
  if (const std::optional<Index> gelu = final_gelu(problem)) post_ops.activation = *gelu;
  const auto* pool = std::get_if<Pool>(&problem.op);
  if (is_integer(problem, request.parameters)) {
    use_integer_arithmetic(*this, problem, requantization.emplace(problem, request.parameters));
  } else if (pool != nullptr && pool->kind == Pool::max && problem.has_one_encoding() && output.type == kQuantized) {
    output.type = inputs[0].type = kSteps;  // which saves a division
    output.scaling.scale = 1;
  }
}

ProgramSpec with_tensors(ProgramSpec spec, const std::map<std::string, Format>& tensors) {
  for (const auto& [name, format] : tensors) {
    spec.defines[name + "_type"] = format.type;
    if (format.type != kF32) spec.defines["TYPES"] |= 1 << format.type;
    spec.exact = spec.exact || (name == "output" && format.type == kQuantized);
  }
  return spec;
}

Index activation_option(const PostOps& post_ops, const DeviceInfo& device) {
  const Index kind = post_ops.activation.value();
  return device.is_cpu() && kind > kClamp && kind < kGeluByErf && kind != kSwish ? Index{kAnyActivation} : kind;
}

bool fuses_gelu(const Problem& problem) { return uses_gemm(problem) && final_gelu(problem); }

}  // namespace ridge::opencl
