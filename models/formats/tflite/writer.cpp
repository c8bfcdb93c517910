#include "models/formats/tflite/writer.h"

#include <algorithm>

#include "kernels/core/integer.h"
#include "models/formats/channels_last/coverage.h"
#include "models/formats/common/synthetic_mark.h"
#include "models/formats/common/writing.h"
#include "models/formats/tflite/integers.h"
#include "models/formats/tflite/operators.h"
#include "models/formats/tflite/tensors.h"
#include "support/error.h"

namespace ridge::tflite {
namespace {

using channels_last::LoweredModel;
using flatbuffers::Offset;
using schema::Builtin;

// The first of TFLite's operators that reads as this one.
Builtin builtin_for(const std::string& op) {
  if (op == "Quantize" || op == "Dequantize") return op == "Quantize" ? Builtin::QUANTIZE : Builtin::DEQUANTIZE;
  for (const Builtin builtin : schema::EnumValuesBuiltin()) {
    if (shared_operator(EnumNameBuiltin(builtin)) == op) return builtin;
  }
  fail<std::logic_error>("TFLite has no {}", op);
}

schema::Fused fused_for(const std::string& op) {
  if (op.empty()) return schema::Fused::NONE;
  if (op == "Tanh") return schema::Fused::TANH;
  return op == "Relu" ? schema::Fused::RELU : schema::Fused::RELU6;
}

schema::Type type_of(const LoweredModel::Tensor& tensor) {
  if (is_integral(tensor.type) || !tensor.quantization) return schema_type(tensor.type);
  return tensor.quantization->highest > INT8_MAX ? schema::Type::UINT8 : schema::Type::INT8;
}

class ModelWriter {
 public:
  explicit ModelWriter(const LoweredModel& model) : model_(model) {}

  std::string write() {
    buffers_.push_back(schema::CreateBuffer(file_));  // stands for none
    std::vector<Offset<schema::Tensor>> tensors;
    for (const LoweredModel::Tensor& tensor : model_.tensors) tensors.push_back(add_tensor(tensor));
    std::vector<Offset<schema::Operator>> operators;
    for (const LoweredModel::Step& step : model_.steps) operators.push_back(add_operator(step));
    std::vector<Offset<schema::OperatorCode>> codes;
    for (const auto& [builtin, version] : codes_) {
      const auto small = static_cast<std::int8_t>(std::min(builtin, Builtin::PLACEHOLDER_FOR_GREATER_OP_CODES));
      codes.push_back(schema::CreateOperatorCode(file_, small, 0, version, builtin));
    }
    const std::vector subgraphs = {schema::CreateSubgraph(file_, file_.CreateVector(tensors), integers(model_.inputs),
                                                          integers(model_.outputs), file_.CreateVector(operators))};
    FinishModelBuffer(file_, schema::CreateModelDirect(file_, kSchemaVersion, &codes, &subgraphs, &buffers_));
    return {reinterpret_cast<const char*>(file_.GetBufferPointer()), file_.GetSize()};
  }

 private:
  using Options = std::pair<schema::Options, Offset<void>>;

  template <class List>
  Offset<flatbuffers::Vector<std::int32_t>> integers(const List& list) {
    return file_.CreateVector(std::vector<std::int32_t>(list.begin(), list.end()));
  }

  Offset<schema::Tensor> add_tensor(const LoweredModel::Tensor& tensor) {
    std::string bytes;
    const std::optional<Quantization>& quantization = tensor.quantization;
    if (tensor.constant && quantization && !is_integral(tensor.type)) {
      const std::vector<std::int8_t> stored = stored_bytes(*tensor.constant, *quantization, tensor.channel_axis);
      bytes.assign(reinterpret_cast<const char*>(stored.data()), stored.size());
    } else if (tensor.constant) {
      bytes = channels_last::packed_bytes(*tensor.constant);
    }
    constexpr Index kRoomForStructure = 64 << 20;
    if (file_.GetSize() + std::ssize(bytes) > kMaxBinaryBytes - kRoomForStructure) {
      fail<Unsupported>("TFLite cannot express over 2 GiB of weights ('{}')", tensor.name);
    }
    if (!bytes.empty()) {
      constexpr std::size_t kAlignment = 16;
      file_.ForceVectorAlignment(bytes.size(), 1, kAlignment);
      buffers_.push_back(schema::CreateBuffer(
          file_, file_.CreateVector(reinterpret_cast<const std::uint8_t*>(bytes.data()), bytes.size())));
    }
    const auto shape = integers(tensor.shape);
    const auto name = file_.CreateString(tensor.name);
    const auto axis = static_cast<int>(tensor.channel_axis);
    return schema::CreateTensor(file_, shape, type_of(tensor), bytes.empty() ? 0 : buffers_.size() - 1, name,
                                quantization ? schema::CreateQuantizationDirect(file_, &quantization->scales,
                                                                                &quantization->zero_points, 0, axis)
                                             : 0,
                                tensor.is_variable);
  }

  // Whether a weighted step quantises a real input in each run.
  bool is_hybrid(const LoweredModel::Step& step) const {
    return !model_.tensors[step.inputs[0]].quantization && model_.tensors[step.inputs[1]].quantization;
  }

  Options options_for(Builtin builtin, const LoweredModel::Step& step) {
    using Kind = schema::Options;
    const channels_last::Settings& s = step.settings;
    const auto integer = [&](const std::string& name) { return static_cast<int>(s.integer(name)); };
    const auto along = [&](const std::string& name, int axis) {
      return static_cast<int>(s.list(name, Shape(4, 1))[axis]);
    };
    const schema::Padding padding = s.word("padding") == "SAME" ? schema::Padding::SAME : schema::Padding::VALID;
    const int across = along("strides", 2);
    const int down = along("strides", 1);
    const schema::Fused fused = fused_for(s.word("fused_activation"));
    const schema::Fused recurrent = fused_for(s.word("activation"));
    const auto one_activation = [&](Kind kind) { return Options{kind, CreateOneActivation(file_, fused).Union()}; };
    const Shape& output = model_.tensors[step.output()].shape;
    switch (builtin) {
      case Builtin::CONV_2D:
        return {Kind::Conv,
                CreateConv(file_, padding, across, down, fused, along("dilations", 2), along("dilations", 1)).Union()};
      case Builtin::DEPTHWISE_CONV_2D: {
        const auto multiplier = static_cast<int>(output.back() / model_.tensors[step.inputs[0]].shape.back());
        return {Kind::Depthwise, CreateDepthwise(file_, padding, across, down, multiplier, fused, along("dilations", 2),
                                                 along("dilations", 1))
                                     .Union()};
      }
      case Builtin::TRANSPOSE_CONV:
        return {Kind::TransposeConv, CreateTransposeConv(file_, padding, across, down).Union()};
      case Builtin::MAX_POOL_2D:
      case Builtin::AVERAGE_POOL_2D:
        return {Kind::Pool, CreatePool(file_, padding, across, down, along("ksize", 2), along("ksize", 1)).Union()};
      case Builtin::FULLY_CONNECTED:
        return {Kind::FullyConnected, CreateFullyConnected(file_, fused, 0, false, is_hybrid(step)).Union()};
      case Builtin::BATCH_MATMUL:
        return {Kind::BatchMatMul, schema::CreateBatchMatMul(file_, s.flag("adj_x"), s.flag("adj_y")).Union()};
      case Builtin::UNIDIRECTIONAL_SEQUENCE_LSTM:
        return {Kind::SequenceLstm, CreateSequenceLstm(file_, recurrent).Union()};
      case Builtin::UNIDIRECTIONAL_SEQUENCE_RNN:
        return {Kind::SequenceRnn, CreateSequenceRnn(file_, false, recurrent).Union()};
      case Builtin::CUMSUM:
        return {Kind::Cumsum, schema::CreateCumsum(file_, s.flag("exclusive"), s.flag("reverse")).Union()};
      case Builtin::ADD: return one_activation(Kind::Add);
      case Builtin::SUB: return one_activation(Kind::Sub);
      case Builtin::MUL: return one_activation(Kind::Mul);
      case Builtin::DIV: return one_activation(Kind::Div);
      case Builtin::LEAKY_RELU: return {Kind::LeakyRelu, schema::CreateOneReal(file_, s.real("alpha", 0)).Union()};
      case Builtin::GELU: return {Kind::Gelu, schema::CreateOneFlag(file_, s.flag("approximate")).Union()};
      case Builtin::SOFTMAX: return {Kind::Softmax, schema::CreateOneReal(file_, 1).Union()};
      case Builtin::LOCAL_RESPONSE_NORMALIZATION:
        return {Kind::Lrn, schema::CreateLrn(file_, integer("depth_radius"), s.real("bias", 0), s.real("alpha", 0),
                                             s.real("beta", 0))
                               .Union()};
      case Builtin::DEPTH_TO_SPACE:
        return {Kind::DepthToSpace, schema::CreateOneInteger(file_, integer("block_size")).Union()};
      case Builtin::RESIZE_BILINEAR:
        return {Kind::Bilinear,
                schema::CreateBilinear(file_, s.flag("align_corners"), s.flag("half_pixel_centers")).Union()};
      case Builtin::RESIZE_NEAREST_NEIGHBOR:
        return {Kind::Nearest,
                schema::CreateNearest(file_, s.flag("align_corners"), s.flag("half_pixel_centers")).Union()};
      case Builtin::CONCATENATION:
        return {Kind::Concatenation, schema::CreateConcatenation(file_, integer("axis")).Union()};
      case Builtin::GATHER: return {Kind::Gather, schema::CreateGather(file_, integer("axis")).Union()};
      case Builtin::ARG_MAX: return {Kind::ArgMax, CreateOneType(file_, schema::Type::INT64).Union()};
      case Builtin::ARG_MIN: return {Kind::ArgMin, CreateOneType(file_, schema::Type::INT64).Union()};
      case Builtin::STRIDED_SLICE: return {Kind::StridedSlice, schema::CreateStridedSlice(file_).Union()};
      case Builtin::RESHAPE: return {Kind::Reshape, schema::CreateOneList(file_, integers(output)).Union()};
      default:
        return s.flag("keep_dims") ? Options{Kind::Reducer, schema::CreateOneFlag(file_, true).Union()} : Options{};
    }
  }

  // An interpreter that is too old for a feature knows it by the operator's version.
  int version_for(Builtin builtin, const LoweredModel::Step& step) const {
    const auto channels = [&](std::size_t input) { return model_.tensors[step.inputs[input]].shape.back(); };
    if (builtin == Builtin::CONV_2D && channels(0) != channels(1)) return 6;
    const auto scale_count = [&] { return model_.tensors[step.inputs[1]].quantization.value().scales.size(); };
    if (builtin == Builtin::CONV_2D && is_hybrid(step)) return scale_count() > 1 ? 5 : 2;
    if (builtin == Builtin::FULLY_CONNECTED && is_hybrid(step)) return scale_count() > 1 ? 12 : 9;
    // int8 came to most operators in their second version.
    const LoweredModel::Tensor& first = model_.tensors[step.inputs[0]];
    if (first.quantization && type_of(first) == schema::Type::INT8 && builtin != Builtin::RESHAPE) {
      if (builtin == Builtin::FULLY_CONNECTED) return scale_count() > 1 ? 12 : 4;
      const bool convolves = builtin == Builtin::CONV_2D || builtin == Builtin::DEPTHWISE_CONV_2D;
      return convolves || step.settings.flag("half_pixel_centers") ? 3 : 2;
    }
    if (builtin == Builtin::DEPTHWISE_CONV_2D && step.settings.lists.contains("dilations")) return 2;
    return builtin == Builtin::TRANSPOSE_CONV || step.settings.flag("half_pixel_centers") ? 3 : 1;
  }

  Offset<schema::Operator> add_operator(const LoweredModel::Step& step) {
    const Builtin builtin = builtin_for(step.op);
    const std::pair code(builtin, version_for(builtin, step));
    const std::size_t index = std::ranges::find(codes_, code) - codes_.begin();
    if (index == codes_.size()) codes_.push_back(code);
    const auto [kind, options] = options_for(builtin, step);
    const auto inputs = integers(step.inputs);
    return schema::CreateOperator(file_, index, inputs, integers(step.outputs), kind, options);
  }

  const LoweredModel& model_;
  flatbuffers::FlatBufferBuilder file_;
  std::vector<Offset<schema::Buffer>> buffers_;
  std::vector<std::pair<Builtin, int>> codes_;
};

}  // namespace

Written write(const Graph& graph, const Path& name) {
  const LoweredModel model = with_int8_steps(channels_last::lower_model(graph, channels_last::Target::tflite));
  Written written = model.ports;
  written.files = {{name, ModelWriter(model).write(), std::string(kSyntheticMark)}};
  return written;
}

bool keeps_whole(const Graph& graph, const Node& node) {
  return channels_last::keeps_whole(graph, node, channels_last::Target::tflite);
}

}  // namespace ridge::tflite
