#include "tools/ridge/common/input_files.h"

#include <algorithm>
#include <cmath>

#include "bench/validation/exact_values.h"
#include "models/data/seeded_inputs.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

// "1,2,3", where each may be a fraction such as 1/255.
std::vector<float> parse_numbers(std::string_view option, std::string_view text) {
  std::vector<float> numbers;
  for (const std::string_view item : split(text, ',')) {
    const std::size_t slash = item.find('/');
    const auto part = [](std::string_view digits) { return parse_number<float>(trim(digits)).value_or(NAN); };
    numbers.push_back(part(item.substr(0, slash)) /
                      (slash == std::string_view::npos ? 1 : part(item.substr(slash + 1))));
    if (!std::isfinite(numbers.back())) fail("{}: '{}' is not a number", option, item);
  }
  return numbers;
}

bool are_whole(const std::vector<float>& numbers) {
  return std::ranges::all_of(numbers, [](float number) { return number == std::trunc(number); });
}

}  // namespace

void RecipeOptions::add_to(Command& command) {
  command.flag("--bgr", bgr, "Put an image's channels in the order blue, green, red");
  command.option("--mean", "A[,B,C]", mean, "Subtract this from an image's pixels, which run from 0 to 255");
  command.option("--scale", "A[,B,C]", scale, "Then multiply them by this, such as 1/255");
}

ImageRecipe RecipeOptions::recipe() const {
  return {bgr, parse_numbers("--mean", mean), parse_numbers("--scale", scale)};
}

void InputOptions::add_to(Command& command) {
  command.option("--input", "[NAME=]FILE", files,
                 "A .npy file, whose shape resizes the model, or an image; may be repeated (default: seeded values)");
  images.add_to(command);
}

// A float input that a layer then quantises has no quantisation under its own name.
InputPort::InputPort(const Graph& graph, const Port& port)
    : port_(port), shape_(graph.shape(port.value)), type_(logical_type(graph.type(port.value))) {
  if (!is_integral(type_) && graph.tensors.contains(port.name))
    quantization_ = graph.values[graph.tensors.at(port.name)].quantization;
}

Tensor InputPort::in_own_type(const Tensor& given, const Path& file, std::string_view advice) const {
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

Tensor InputPort::from_array(const Tensor& array, const Path& file) const {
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

Tensor InputPort::from_image(const Path& file, ImageRecipe recipe) const {
  const ImageRecipe plain;
  if (quantization_ && quantization_->fits_a_byte() && recipe.mean == plain.mean && recipe.scale == plain.scale) {
    recipe.mean = {static_cast<float>(quantization_->as_unsigned().zero_point(0))};
    recipe.scale = {quantization_->scale(0)};
  }
  Tensor image = read_image(file, shape_, recipe, port_.channels_last);
  // Fractions that come only from resizing are rounded, as in any image of integers.
  if (is_integral(type_) && are_whole(recipe.mean) && are_whole(recipe.scale)) {
    for (float& value : image.values) value = std::nearbyint(value);
  }
  return in_own_type(image, file, "; see --mean and --scale");
}

InputFiles::InputFiles(const InputOptions& options) : recipe_(options.images.recipe()) {
  for (const std::string& argument : options.files) {
    const std::size_t equals = argument.find('=');
    std::error_code ignored;
    const bool named = equals != std::string::npos && !std::filesystem::exists(argument, ignored);
    File file{named ? argument.substr(0, equals) : "", named ? argument.substr(equals + 1) : argument};
    if (named && std::ranges::count(files_, file.name, &File::name) > 0) fail("input '{}' is given twice", file.name);
    if (lower_case(file.path.extension().string()) == ".npy") file.array = read_npy(file.path);
    files_.push_back(std::move(file));
  }
}

ModelOptions InputFiles::sized(ModelOptions options) const {
  InputSizes& sizes = options.sizes;
  // Unnamed files go to the inputs that no file names, and those may be among the ones that --input-shape has sized.
  const bool has_other_shapes = std::ranges::any_of(
      sizes.named, [&](const auto& given) { return std::ranges::count(files_, given.first, &File::name) == 0; });
  for (const File& file : files_) {
    if (!file.array && !sizes.image_if_open) sizes.image_if_open = image_size(file.path);
    if (file.name.empty() && has_other_shapes) {
      if (file.array) fail("with --input-shape, say which input '{0}' is: --input NAME={0}", file.path.string());
      continue;
    }
    Shape& shape = file.name.empty() ? sizes.in_order.emplace_back() : sizes.named[file.name];
    if (!file.array) continue;
    if (!shape.empty() && shape != file.array->shape) {
      fail("'{}' is {}, and --input-shape makes '{}' {}", file.path.string(), shape_text(file.array->shape), file.name,
           shape_text(shape));
    }
    shape = file.array->shape;
  }
  return options;
}

std::vector<Tensor> InputFiles::tensors(const Graph& graph) const {
  if (files_.empty()) {
    note("there is no --input, so the model runs on seeded values");
    return seeded_inputs(graph);
  }
  std::vector<Tensor> inputs;
  auto next_unnamed = files_.begin();
  for (const Port& port : graph.inputs) {
    auto file = std::ranges::find(files_, port.name, &File::name);
    if (file == files_.end()) {
      file = std::ranges::find(next_unnamed, files_.end(), "", &File::name);
      if (file == files_.end()) fail("no --input is given for '{}'", port.name);
      next_unnamed = file + 1;
    }
    const InputPort input(graph, port);
    const std::optional<Tensor>& array = file->array;
    inputs.push_back(array ? input.from_array(*array, file->path) : input.from_image(file->path, recipe_));
    inputs.back().shape = input.shape();
  }
  return inputs;
}

}  // namespace ridge
