#include "bench/engines/pytorch_source.h"

#include <cmath>

#include "support/error.h"

namespace ridge {

std::string PytorchSource::tensor(const Constant& constant) {
  const std::size_t offset = weights_.size();
  const DataType type = is_integral(constant.type()) ? constant.type() : DataType::f32;
  if (type == DataType::f32) {
    append_floats(weights_, constant);
  } else {
    weights_.resize(offset + stored_size(type, constant.size()));
    traits_of(type).from_integers(constant.integers(), weights_.data() + offset);
  }
  return fmt::format("read({}, {}, {})", offset, python_list(constant.shape()), torch_type(type));
}

// Freezing takes parameters for constants.
std::string PytorchSource::parameter(const Constant& constant) {
  return member(fmt::format("torch.nn.Parameter({}, False)", tensor(constant)));
}

std::string PytorchSource::filters(const Constant& constant) {
  has_filters_ = true;
  return member(fmt::format("torch.nn.Parameter(channels_last({}), False)", tensor(constant)));
}

std::string PytorchSource::member(const std::string& expression) {
  std::string name = fmt::format("self.m{}", member_count_++);
  members_ += fmt::format("        {} = {}\n", name, expression);
  return name;
}

std::string PytorchSource::operand(ValueId value) {
  const std::optional<Constant>& known = writing_.constant(value);
  if (!known) return fmt::format("x{}", value);
  if (!constants_.contains(value)) constants_[value] = parameter(*known);
  return constants_[value];
}

void PytorchSource::assign(ValueId value, const std::string& expression) {
  forward_ += fmt::format("        {} = {}\n", operand(value), expression);
}

Written PytorchSource::finish(const Path& name) && {
  const auto listed = [&](const std::vector<Port>& ports) {
    std::string text;
    for (const Port& port : ports) text += operand(port.value) + ", ";
    return text;
  };
  const std::string source = fmt::format(
      "import torch\n"
      "import torch.nn.functional as F\n"
      "from pytorch_layers import Recurrent, channels_last\n"
      "\n\n"
      "class Model(torch.nn.Module):\n"
      "    has_convolutions = {}\n"
      "\n"
      "    def __init__(self, read):\n"
      "        super().__init__()\n"
      "{}\n"
      "    def forward(self, {}):\n"
      "{}"
      "        return ({})\n",
      python_bool(has_filters_), members_, listed(graph().inputs), forward_, listed(graph().outputs));
  Written written = writing_.ports();
  written.files.push_back({name, source});
  written.files.push_back({Path(name).replace_extension(".bin"), std::move(weights_)});
  return written;
}

std::string python_list(const Shape& values) { return fmt::format("[{}]", fmt::join(values, ", ")); }

std::string python_number(float value) {
  return std::isfinite(value) ? fmt::format("{:#}", static_cast<double>(value)) : fmt::format("float('{}')", value);
}

std::string torch_type(DataType type) {
  using enum DataType;
  static const std::map<DataType, std::string> names = {
      {f32, "float32"}, {f16, "float16"}, {bf16, "bfloat16"}, {f64, "float32"}, {i8, "int8"},
      {u8, "uint8"},    {i16, "int16"},   {u16, "uint16"},    {i32, "int32"},   {u32, "uint32"},
      {i64, "int64"},   {u64, "uint64"},  {boolean, "bool"}};
  if (!names.contains(type)) fail<Unsupported>("a tensor of {}", type_name(type));
  return "torch." + names.at(type);
}

}  // namespace ridge
