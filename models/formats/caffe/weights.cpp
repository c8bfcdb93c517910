#include "models/formats/caffe/weights.h"

#include <array>

#include "models/formats/common/protobuf.h"
#include "support/error.h"

namespace ridge::caffe {
namespace {

Shape shape_of(const schema::Blob& blob) {
  if (blob.has_num()) return {blob.num(), blob.channels(), blob.height(), blob.width()};
  return {blob.shape().dim().begin(), blob.shape().dim().end()};
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

struct Stored {
  const void* bytes;
  Index count;
  DataType type;
};

Stored stored_in(const schema::Blob& blob) {
  if (!blob.double_data().empty()) return {blob.double_data().data(), blob.double_data_size(), DataType::f64};
  if (!blob.has_raw_data()) return {blob.data().data(), blob.data_size(), DataType::f32};
  const DataType type = std::array{DataType::f64, DataType::f32, DataType::f16}[blob.raw_data_type()];
  return {blob.raw_data().data(), std::ssize(blob.raw_data()) / stored_size(type), type};
}

}  // namespace

Weights::Weights(std::shared_ptr<const Network> file) : file_(std::move(file)) {
  if (!file_) return;
  for (const FileLayer& layer : file_->layers) {
    if (!layer.message.blobs().empty()) by_name_.emplace(layer.message.name(), &layer.message);
  }
}

std::vector<Constant> Weights::of(const schema::Layer& layer, const std::vector<Shape>& shapes) const {
  for (const Shape& shape : shapes) check_shape(shape);
  if (!file_ || shapes.empty()) return {shapes.begin(), shapes.end()};
  const std::string path = file_->path.string();
  const std::size_t namesakes = by_name_.count(layer.name());
  if (namesakes == 0) fail("'{}' has no weights for it: that file is cut short, or is of another network", path);
  if (namesakes > 1) fail("'{}' has weights for {} layers of this name", path, namesakes);
  const auto& blobs = by_name_.find(layer.name())->second->blobs();
  if (blobs.size() != std::ssize(shapes)) {
    fail("it needs {} blobs of weights, and '{}' has {}", shapes.size(), path, blobs.size());
  }
  std::vector<Constant> constants;
  for (const schema::Blob& blob : blobs) constants.push_back(read(blob, shapes[constants.size()]));
  return constants;
}

Constant Weights::read(const schema::Blob& blob, const Shape& shape) const {
  const Stored stored = stored_in(blob);
  if (without_ones(shape_of(blob)) != without_ones(shape) || stored.count != element_count(shape)) {
    fail("it needs weights of {}, and '{}' has {} values as {}", shape_text(shape), file_->path.string(), stored.count,
         shape_text(shape_of(blob)));
  }
  return Constant(shape, [owner = file_, stored](Index first, std::span<float> values) {
    traits_of(stored.type).to_floats(static_cast<const char*>(stored.bytes) + stored_size(stored.type, first), values);
  });
}

Constant read_blob(const Path& file) {
  schema::Blob blob;
  read_message(file, blob, "a Caffe blob");
  Tensor tensor{shape_of(blob)};
  check_shape(tensor.shape);
  const Stored stored = stored_in(blob);
  if (stored.count != element_count(tensor.shape))
    fail("it has {} values as {}", stored.count, shape_text(tensor.shape));
  tensor.values.resize(stored.count);
  traits_of(stored.type).to_floats(stored.bytes, tensor.values);
  return Constant(std::move(tensor));
}

}  // namespace ridge::caffe
