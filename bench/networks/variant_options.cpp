#include "bench/networks/variant_options.h"

#include <array>
#include <memory>
#include <utility>

#include "models/core/input_sizes.h"
#include "support/error.h"
#include "support/io/files.h"
#include "support/text.h"

namespace ridge {
namespace {

// Each variant with each of the sizes.
template <class Size, class Set>
std::vector<ModelVariant> for_each_size(const std::vector<ModelVariant>& variants, const std::vector<Size>& sizes,
                                        const Set& set) {
  check_row_count({variants.size(), sizes.size()});
  std::vector<ModelVariant> all;
  for (const ModelVariant& variant : variants) {
    for (const Size& size : sizes) set(all.emplace_back(variant), size);
  }
  return all;
}

}  // namespace

void VariantOptions::add_to(Command& command) {
  command.option("--batch", "LIST", batches_, "Batch sizes");
  command.option("--shape", "HxW,HxW", image_sizes_, "Input sizes (default: the model's own)");
  command.option("--dim", "NAME=LIST", dims_, "The sizes of a symbolic dimension, such as seq=64,128; may be repeated");
  command.option("--input-shape", "NAME=AxBxC", input_shapes_, "The whole shape of an input; may be repeated");
  command.option("--input", "[NAME=]FILE", inputs_,
                 "A .npy file, whose shape resizes the model, or an image; may be repeated (default: seeded values)");
  command.flag("--bgr", bgr_, "Put an image's channels in the order blue, green, red");
  command.option("--mean", "A[,B,C]", mean_, "Subtract this from an image's pixels, which run from 0 to 255");
  command.option("--scale", "A[,B,C]", scale_, "Then multiply them by this, such as 1/255");
  command.option("--tensors", "A,B", tensors_, "Make these tensors the outputs");
}

ModelVariant VariantOptions::shared_variant() const {
  ModelVariant shared;
  InputSizes sizes;
  for (const std::string& text : input_shapes_) {
    const auto [name, shape] = parse_input_shape(text);
    if (!sizes.named.emplace(name, shape).second) fail("--input-shape: '{}' is given twice", name);
  }
  for (const auto& [name, shape] : sizes.named) shared.segments += size_segment(name, shape_text(shape));
  if (!inputs_.empty()) {
    UserInputs inputs{read_given_inputs(inputs_)};
    for (const GivenInput& file : inputs.files) read_head(file.path, 1);  // an image is decoded only later
    if (bgr_) inputs.image_flags.emplace_back("--bgr");
    if (!mean_.empty()) inputs.image_flags.push_back("--mean=" + mean_);
    if (!scale_.empty()) inputs.image_flags.push_back("--scale=" + scale_);
    size_by_arrays(inputs.files, sizes);
    shared.segments += "/input:" + inputs.label();
    shared.inputs = std::make_shared<const UserInputs>(std::move(inputs));
  }
  shared.request = {
      .tensors = parse_names("--tensors", tensors_), .named_shapes = sizes.named, .shapes_in_order = sizes.in_order};
  std::string separator = "/tensors:";
  for (const std::string& name : shared.request.tensors) {
    shared.segments += std::exchange(separator, "+") + safe_name(name, "-.");
  }
  return shared;
}

std::vector<ModelVariant> VariantOptions::expand() const {
  std::vector<ModelVariant> variants = {shared_variant()};
  if (!image_sizes_.empty()) {
    variants =
        for_each_size(variants, parse_names("--shape", image_sizes_), [](ModelVariant& variant, const auto& text) {
          const std::array<Index, 2> size = parse_image_size(text);
          variant.request.image_size = {size[0], size[1]};
          variant.size_text = shape_text(variant.request.image_size);
        });
  }
  variants = for_each_size(variants, parse_list("--batch", batches_),
                           [](ModelVariant& variant, Index size) { variant.batch = variant.request.batch = size; });
  for (const std::string& text : dims_) {
    const std::pair<std::string, std::vector<Index>> dim = parse_dim(text);
    if (variants[0].request.dims.contains(dim.first)) fail("--dim: '{}' is given twice; list its sizes", dim.first);
    variants = for_each_size(variants, dim.second,
                             [&](ModelVariant& variant, Index size) { variant.request.dims[dim.first] = size; });
  }
  return variants;
}

}  // namespace ridge
