#include "bench/networks/unread_file.h"

#include <algorithm>
#include <cstdint>
#include <filesystem>
#include <utility>

#include "bench/worker/model_options.h"
#include "graphs/ir/builder.h"
#include "models/core/input_sizes.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

bool model_loads(const std::string& source, const ModelOptions& options) {
  try {
    load_model(source, options);
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// With the file's own outputs, or at its usual sizes.
bool loads_otherwise(const protocol::Load& request) {
  constexpr Index kShortLength = 64;
  ModelOptions options = model_options(request);
  options.tensors.clear();
  if (!request.tensors.empty() && model_loads(request.model, options)) return true;
  options.sizes = {.image_if_open = {{224, 224}}};
  for (const auto& [name, size] : request.dims) options.sizes.dims[name] = std::min(size, kShortLength);
  return model_loads(request.model, options);
}

DataType type_of_input(const protocol::Input& input) {
  for (int number = 0; number <= static_cast<int>(DataType::boolean); ++number) {
    if (type_name(static_cast<DataType>(number)) == input.type) return static_cast<DataType>(number);
  }
  fail("its input '{}' takes {}, for which Ridge has no values", input.name, input.type);
}

bool has_channels_last(const Shape& shape, const std::string& format) {
  const auto are_colours = [](Index channels) { return channels == 1 || channels == 3; };
  return shape.size() == 4 &&
         (format == "tflite" || format == "tensorflow" || (are_colours(shape[3]) && !are_colours(shape[1])));
}

// Some frameworks drop the names of dimensions, or cannot tell a scalar from an input of any rank.
ModelInput as_declared(const protocol::Input& input, const UnreadFile& file) {
  ModelInput declared{input.name, input.shape, false, input.dim_names};
  if (file.outline && input.dim_names.empty()) {
    const auto stated = std::ranges::find(file.outline->inputs, input.name, &ModelInput::name);
    if (stated != file.outline->inputs.end()) declared = *stated;
  }
  declared.channels_last = has_channels_last(declared.shape, file.format);
  return declared;
}

void check_sizes_apply(const InputSizes& sizes, const std::vector<protocol::Input>& inputs) {
  const std::vector<std::string> names = names_of(inputs);
  for (const auto& [name, shape] : sizes.named) {
    if (std::ranges::count(names, name) == 0) fail_unknown("input", name, names);
  }
  if (const std::size_t given = sizes.named.size() + sizes.in_order.size(); given > names.size()) {
    fail("{} inputs were given, and it has {}", given, names.size());
  }
}

Range integers_for(const std::string& name, DataType type) {
  constexpr Index kFewTokens = 4;
  const auto mentions = [lower = lower_case(name)](const char* word) { return lower.find(word) != std::string::npos; };
  if (type == DataType::boolean || mentions("mask") || mentions("type") || mentions("segment")) return {1, 2};
  if (type == DataType::u8) return {0, UINT8_MAX + 1};
  if (type == DataType::i8) return {INT8_MIN, INT8_MAX + 1};
  return mentions("ids") || mentions("token") ? Range{0, kFewTokens} : Range{1, 2};
}

}  // namespace

std::optional<UnreadFile> find_unread_file(const protocol::Load& request) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(request.model, ignored) || loads_otherwise(request)) return std::nullopt;
  UnreadFile file;
  bool has_weights = request.weights.empty();
  try {
    file.files = files_read_by([&] {
      const Format& format = find_format(request.model, request.format);
      file.format = format.name;
      file.outline = read_outline(request.model, format);
      if (format.weights_extension.empty()) return;
      file.weights = find_weights(request.model, format.weights_extension, model_options(request)).value_or("");
      has_weights = !file.weights.empty() && InputFile(file.weights).size() > 0;
    });
  } catch (const InputError&) {
    return std::nullopt;
  }
  if (!has_weights || (file.outline && file.outline->inputs.empty())) return std::nullopt;
  return file;
}

protocol::Describe::Reply stated_ports(const UnreadFile& file, const protocol::Load& request) {
  protocol::Describe::Reply ports;
  const auto add = [&](const std::string& name, DataType type, const Shape& shape) {
    ports.inputs.push_back({name, std::string(type_name(logical_type(type))), shape});
  };
  if (!file.outline) {
    for (const auto& [name, shape] : request.named_shapes) add(name, DataType::f32, shape);
    ports.outputs = request.tensors;
    return ports;
  }
  const Outline& outline = *file.outline;
  for (const ModelInput& input : outline.inputs) {
    const auto type = outline.input_types.find(input.name);
    add(input.name, type != outline.input_types.end() ? type->second : DataType::f32, input.shape);
  }
  ports.outputs = outline.outputs;
  return ports;
}

SizedInputs size_inputs(const std::vector<protocol::Input>& inputs, const UnreadFile& file,
                        const protocol::Load& request) {
  InputSizes sizes = model_options(request).sizes;
  check_sizes_apply(sizes, inputs);
  std::vector<ModelInput> declared(inputs.size());
  std::ranges::transform(inputs, declared.begin(), [&](const auto& input) { return as_declared(input, file); });
  if (sizes.image && std::ranges::none_of(declared, [](const ModelInput& input) { return input.shape.size() == 4; })) {
    fail("it has no image input for --shape to resize");
  }
  // The file goes to a framework as it is, so it keeps a batch that it fixes.
  if (InputResolver first(sizes); sizes.batch == 1) {
    first.resolve_all(declared);
    sizes.batch = std::max(first.declared_batch().value_or(1), Index{1});
  }
  InputResolver resolver(sizes);
  const std::vector<ModelInput> sized = resolver.resolve_all(declared);
  Builder builder;
  for (std::size_t i = 0; i < sized.size(); ++i) {
    check_shape(sized[i].shape);
    builder.input(sized[i].name, sized[i].shape, sized[i].channels_last, type_of_input(inputs[i]));
  }
  return {std::move(builder.graph()), resolver.batch(), resolver.symbolic_dims()};
}

std::vector<Tensor> seeded_by_name(const Graph& inputs) {
  std::vector<Tensor> tensors;
  for (const Port& port : inputs.inputs) {
    Tensor& tensor = tensors.emplace_back(seeded_tensor(inputs.shape(port.value), tensors.size()));
    if (!is_integral(port.type)) {
      if (lower_case(port.name).find("mask") != std::string::npos) std::ranges::fill(tensor.values, 1.0F);
      continue;
    }
    const Range range = integers_for(port.name, port.type);
    std::vector<std::int64_t> integers(tensor.values.size());
    std::ranges::transform(tensor.values, integers.begin(), [&](float x) {
      return range.begin +
             std::min(static_cast<Index>((x + 1) / 2 * static_cast<float>(range.size())), range.size() - 1);
    });
    tensor = Tensor::of_integers(tensor.shape, port.type, integers);
  }
  return tensors;
}

}  // namespace ridge
