#include "models/formats/tflite/reader.h"

#include <set>

#include "models/formats/tflite/operators.h"
#include "models/formats/tflite/tensors.h"
#include "models/formats/tflite/writer.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge::tflite {
namespace {

using Indices = flatbuffers::Vector<std::int32_t>;

constexpr Index kMaxTensors = 4 * kMaxLayers;
// The tables of a small file can share one long name or list many times over.
constexpr Index kMaxCopiedBytes = Index{1} << 27;

template <class List>
Index size_of(const List* list) {
  return list != nullptr ? list->size() : 0;
}

template <class List>
const auto& entry(const List* list, Index index, std::string_view what) {
  if (index < 0 || index >= size_of(list)) fail("there is no {} {}", what, index);
  return *list->Get(index);
}

// Describes the first subgraph, which is the main one. The description points into `bytes`.
class Reader {
 public:
  Reader(const Path& path, const std::string& bytes)
      : file_(std::make_shared<InputFile>(path)),
        start_(reinterpret_cast<const std::uint8_t*>(bytes.data())),
        verifier_(start_, bytes.size()),
        model_(*schema::GetModel(start_)),
        graph_(entry(model_.subgraphs(), 0, "subgraph")) {}

  channels_last::Description describe() {
    if (model_.version() != kSchemaVersion)
      fail("its schema version is {}, and not {}", model_.version(), kSchemaVersion);
    if (size_of(graph_.tensors()) > kMaxTensors) fail("the network passes the limit of {} tensors", kMaxTensors);
    if (size_of(graph_.operators()) > kMaxLayers) fail("the network passes the limit of {} layers", kMaxLayers);
    names_.resize(size_of(graph_.tensors()));
    description_.inputs = read_tensors(graph_.inputs());
    description_.outputs = read_tensors(graph_.outputs());
    const std::set<std::string> inputs(description_.inputs.begin(), description_.inputs.end());
    if (inputs.size() != description_.inputs.size() || inputs.contains("")) fail("an input is absent or repeated");
    for (Index i = 0; i < size_of(graph_.operators()); ++i) {
      within(fmt::format("operator {}", i), [&] { read_layer(*graph_.operators()->Get(i)); });
    }
    return std::move(description_);
  }

 private:
  void count_copy(Index bytes) {
    copied_bytes_ += bytes;
    if (copied_bytes_ > kMaxCopiedBytes) fail("its names and scales pass the limit of {} bytes", kMaxCopiedBytes);
  }

  FileRegion find_bytes(const schema::Tensor& tensor) const {
    if (tensor.buffer() == 0) return {};
    const schema::Buffer& buffer = entry(model_.buffers(), tensor.buffer(), "buffer");
    if (buffer.offset() <= 1) {
      return buffer.data() != nullptr ? FileRegion{file_, buffer.data()->data() - start_, buffer.data()->size()}
                                      : FileRegion{};
    }
    const auto size = static_cast<std::uint64_t>(file_->size());
    if (buffer.offset() > size || buffer.size() > size - buffer.offset()) fail("the file ends before its values do");
    return {file_, static_cast<Index>(buffer.offset()), static_cast<Index>(buffer.size())};
  }

  // Names are optional and may repeat, so such a tensor's name ends in its number.
  const std::string& read_tensor_at(Index index) {
    const schema::Tensor& tensor = entry(graph_.tensors(), index, "tensor");
    std::string& name = names_[index];
    if (!name.empty()) return name;
    name = printable(flatbuffers::GetString(tensor.name()));
    while (name.empty() || description_.tensors.contains(name)) name += fmt::format("#{}", index);
    if (const auto* stored = tensor.quantization()) count_copy(size_of(stored->scale()) * Index{sizeof(Index)});
    description_.tensors[name] =
        within(fmt::format("tensor '{}'", name), [&] { return read_tensor(tensor, find_bytes(tensor)); });
    return name;
  }

  std::vector<std::string> read_tensors(const Indices* indices) {
    std::vector<std::string> names;
    for (Index i = 0; i < size_of(indices); ++i) {
      names.push_back(indices->Get(i) == -1 ? "" : read_tensor_at(indices->Get(i)));
      count_copy(std::ssize(names.back()) + Index{sizeof(std::string)});
    }
    return names;
  }

  void read_layer(const schema::Operator& op) {
    const std::string type = type_name(entry(model_.codes(), op.code(), "operator code"));
    LayerLinks links{type, type, read_tensors(op.inputs()), read_tensors(op.outputs())};
    channels_last::Settings settings = read_settings(type, op, verifier_);
    if (!links.outputs.empty() && !links.outputs[0].empty()) {
      links.name = links.outputs[0].substr(0, links.outputs[0].find(';', 1));  // converters list all that they fused
      const schema::Tensor& output = *graph_.tensors()->Get(op.outputs()->Get(0));
      if (type == "Convolution2DTransposeBias") settings.lists["output_shape"] = read_axes(output.shape());
    }
    if (!links.inputs.empty() && !links.inputs[0].empty()) {
      const schema::Tensor& input = *graph_.tensors()->Get(op.inputs()->Get(0));
      const bool holds_bytes = input.type() == schema::Type::UINT8 || input.type() == schema::Type::INT8;
      if (type == "RESIZE_NEAREST_NEIGHBOR" && holds_bytes) settings.integers["fixed_point"] = 1;
      const Shape image = read_axes(input.shape());
      if (image.size() == 4 && type == "AVERAGE_POOL_2D" && settings.word("padding") == "VALID") {
        settings.integers["global"] = settings.list("ksize") == Shape{1, image[1], image[2], 1} ? 1 : 0;
      }
    }
    description_.layers.push_back({std::move(links), shared_operator(type), std::move(settings)});
  }

  std::shared_ptr<const InputFile> file_;
  const std::uint8_t* start_;
  flatbuffers::Verifier verifier_;
  const schema::Model& model_;
  const schema::Subgraph& graph_;
  std::vector<std::string> names_;  // by tensor, once it is read
  Index copied_bytes_ = 0;
  channels_last::Description description_;
};

bool recognises(std::string_view head) { return head.size() >= 8 && schema::ModelBufferHasIdentifier(head.data()); }

Model read(const Path& path, const ModelOptions& options) {
  const std::string bytes = read_file(path, FLATBUFFERS_MAX_BUFFER_SIZE - 1);
  return within(path.string(), [&] {
    flatbuffers::Verifier verifier(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size());
    if (!recognises(bytes) || !schema::VerifyModelBuffer(verifier)) {
      fail("it is not a TFLite model, or it is cut short or damaged");
    }
    return channels_last::assemble(Reader(path, bytes).describe(), options);
  });
}

}  // namespace

Format format() {
  return {.name = "tflite",
          .extensions = {".tflite", ".lite"},
          .recognises = recognises,
          .read = read,
          .write = write,
          .integers = Format::Integers::any,
          .has_types = true,
          .keeps_whole = keeps_whole};
}

}  // namespace ridge::tflite
