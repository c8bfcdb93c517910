#include "tools/ridge/common/input_files.h"

#include <algorithm>
#include <cmath>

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
  command.flag("--crop", crop, "Keep an image's proportions, and take its centre (default: stretch it)");
  command.option("--resize", "N", resize, "Resize an image's shorter side to this, and then take its centre");
  command.flag("--letterbox", letterbox, "Keep an image's proportions and all of it, in a border");
  command.option("--border", "LEVEL", border, "The pixels of that border, from 0 to 255 (default: 114)");
  command.flag("--antialias", antialias, "Shrink an image as Pillow and torchvision do (default: as OpenCV does)");
}

ImageRecipe RecipeOptions::recipe() const {
  constexpr Index kLongestSide = 1 << 15;
  ImageRecipe made{bgr, parse_numbers("--mean", mean), parse_numbers("--scale", scale)};
  const bool crops = crop || !resize.empty();
  if (crops && letterbox) fail("{} and --letterbox: choose one", crop ? "--crop" : "--resize");
  if (!border.empty() && !letterbox) fail("--border needs --letterbox");
  made.fit = crops ? ImageRecipe::crop : (letterbox ? ImageRecipe::letterbox : ImageRecipe::stretch);
  if (!resize.empty()) made.shorter_side = parse_count("--resize", resize, kLongestSide);
  if (!border.empty()) made.border = static_cast<float>(parse_limit("--border", border));
  made.antialias = antialias;
  return made;
}

std::vector<std::string> RecipeOptions::flags() const {
  const RecipeOptions usual;
  std::vector<std::string> given;
  for (const auto& [name, is_set] :
       {std::pair("--bgr", bgr), {"--crop", crop}, {"--letterbox", letterbox}, {"--antialias", antialias}}) {
    if (is_set) given.emplace_back(name);
  }
  for (const auto& [name, value] : {std::pair("--mean=", &RecipeOptions::mean),
                                    {"--scale=", &RecipeOptions::scale},
                                    {"--resize=", &RecipeOptions::resize},
                                    {"--border=", &RecipeOptions::border}}) {
    if (this->*value != usual.*value) given.push_back(name + this->*value);
  }
  return given;
}

void InputOptions::add_to(Command& command) {
  command.option("--input", "[NAME=]FILE", files,
                 "A .npy file, whose shape resizes the model, or an image; may be repeated (default: seeded values)");
  images.add_to(command);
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

Tensor InputPort::from_pixels(const Tensor& pixels, const Path& file, const ImageRecipe& recipe) const {
  return in_own_type(normalised(pixels, recipe, port_.channels_last), file, "; see --mean and --scale");
}

InputFiles::InputFiles(const InputOptions& options)
    : recipe_(options.images.recipe()), files_(read_given_inputs(options.files)) {}

ModelOptions InputFiles::sized(ModelOptions options) const {
  size_by_arrays(files_, options.sizes);
  for (const GivenInput& file : files_) {
    if (!file.array && !options.sizes.image_if_open) options.sizes.image_if_open = image_size(file.path);
  }
  return options;
}

std::vector<Tensor> InputFiles::tensors(const Graph& graph) const {
  if (files_.empty()) {
    note("there is no --input, so the model runs on seeded values");
    return seeded_inputs(graph);
  }
  std::vector<Tensor> inputs;
  for (const GivenInput* file : files_of_inputs(files_, graph)) {
    const InputPort input(graph, graph.inputs[inputs.size()]);
    const std::optional<Tensor>& array = file->array;
    inputs.push_back(array ? input.from_array(*array, file->path) : input.from_image(file->path, recipe_));
    inputs.back().shape = input.shape();
  }
  return inputs;
}

}  // namespace ridge
