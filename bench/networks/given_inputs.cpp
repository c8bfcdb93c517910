#include "bench/networks/given_inputs.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "bench/validation/exact_values.h"
#include "support/error.h"
#include "support/io/npy.h"
#include "support/text.h"

namespace ridge {

std::vector<GivenInput> read_given_inputs(const std::vector<std::string>& arguments) {
  std::vector<GivenInput> given;
  for (const std::string& argument : arguments) {
    const std::size_t equals = argument.find('=');
    std::error_code ignored;
    const bool named = equals != std::string::npos && !std::filesystem::exists(argument, ignored);
    GivenInput file{named ? argument.substr(0, equals) : "", named ? argument.substr(equals + 1) : argument};
    if (named && std::ranges::count(given, file.name, &GivenInput::name) > 0) {
      fail("input '{}' is given twice", file.name);
    }
    if (lower_case(file.path.extension().string()) == ".npy") file.array = read_npy(file.path);
    given.push_back(std::move(file));
  }
  return given;
}

void size_by_arrays(const std::vector<GivenInput>& given, InputSizes& sizes) {
  // Unnamed files go to the inputs that no file names, and those may be among the ones that --input-shape has sized.
  const bool has_other_shapes = std::ranges::any_of(
      sizes.named, [&](const auto& named) { return std::ranges::count(given, named.first, &GivenInput::name) == 0; });
  for (const GivenInput& file : given) {
    if (file.name.empty() && has_other_shapes) {
      if (file.array) fail("with --input-shape, say which input '{0}' is: --input NAME={0}", file.path.string());
      continue;
    }
    Shape& shape = file.name.empty() ? sizes.in_order.emplace_back() : sizes.named[file.name];
    const std::optional<Tensor>& array = file.array;
    if (!array) continue;
    if (!shape.empty() && shape != array->shape) {
      fail("'{}' is {}, and --input-shape makes '{}' {}", file.path.string(), shape_text(array->shape), file.name,
           shape_text(shape));
    }
    shape = array->shape;
  }
}

std::vector<const GivenInput*> files_of_inputs(const std::vector<GivenInput>& given, const Graph& graph) {
  std::vector<const GivenInput*> files;
  auto next_unnamed = given.begin();
  for (const Port& port : graph.inputs) {
    auto file = std::ranges::find(given, port.name, &GivenInput::name);
    if (file == given.end()) {
      file = std::ranges::find(next_unnamed, given.end(), "", &GivenInput::name);
      if (file == given.end()) fail("no --input is given for '{}'", port.name);
      next_unnamed = file + 1;
    }
    files.push_back(&*file);
  }
  return files;
}

// A float input that a layer then quantises has no quantisation under its own name.
ArrayPort::ArrayPort(const Graph& graph, const Port& port)
    : port_(port), shape_(graph.shape(port.value)), type_(logical_type(graph.type(port.value))) {
  if (!is_integral(type_) && graph.tensors.contains(port.name))
    quantization_ = graph.values[graph.tensors.at(port.name)].quantization;
}

Tensor ArrayPort::in_own_type(const Tensor& given, const Path& file, std::string_view advice) const {
  constexpr float kExactInF32 = 0x1p24F;
  Tensor converted = given.as(type_);
  for (Index i = 0; is_integral(type_) && i < std::ssize(given.values); ++i) {
    if (exact_value(converted, i) != exact_value(given, i)) {
      fail("'{}' gives the value {}, and the input '{}' takes {}, which cannot hold it{}", file.string(),
           is_integral(given.type) ? element_text(given, i) : fmt::format("{}", given.values[i]), port_.name,
           type_name(type_), advice);
    }
    // An array of f64 has been read as f32.
    if (given.type == DataType::f64 && std::abs(given.values[i]) >= kExactInF32) {
      fail("'{}' holds float64 values from 2^24 on, and the input '{}' takes {}; save them as integers", file.string(),
           port_.name, type_name(type_));
    }
  }
  return converted;
}

Tensor ArrayPort::from_array(const Tensor& array, const Path& file) const {
  Tensor tensor = in_own_type(array, file, "");
  if (!quantization_ || !is_integral(array.type) || array.type == DataType::boolean) return tensor;
  const Quantization& q = *quantization_;
  for (float& value : tensor.values) {
    if (value < static_cast<float>(q.lowest) || value > static_cast<float>(q.highest)) {
      fail("'{}' holds the integer {}, and the input '{}' takes {} to {}; give those, or real values as float32",
           file.string(), value, port_.name, q.lowest, q.highest);
    }
    value = (value - static_cast<float>(q.zero_point(0))) * q.scale(0);
  }
  return tensor;
}

}  // namespace ridge
