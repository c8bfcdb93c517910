#include "models/formats/tflite/operators.h"

#include <algorithm>
#include <cstring>

#include "support/error.h"
#include "support/text.h"

namespace ridge::tflite {
namespace {

using channels_last::Settings;

std::string activation_operator(schema::Fused activation) {
  const std::string op = shared_operator(EnumNameFused(activation));
  return op.empty() ? fmt::format("of fused activation {}", static_cast<int>(activation)) : op;
}

template <class Options>
void read_activation(const Options* options, Settings& settings) {
  if (options == nullptr || options->activation() == schema::Fused::NONE) return;
  // LiteRT fuses only clamps. It refuses a tanh on a FULLY_CONNECTED, and leaves it out elsewhere.
  if (options->activation() == schema::Fused::TANH && !std::is_same_v<Options, schema::FullyConnected>) return;
  settings.words["fused_activation"] = activation_operator(options->activation());
}

template <class Options>
void read_window(const Options* options, Settings& settings) {
  if (options == nullptr) return;
  read_activation(options, settings);
  settings.words["padding"] = EnumNamePadding(options->padding());
  settings.lists["strides"] = {1, options->stride_h(), options->stride_w(), 1};
  if constexpr (requires { options->dilation_h(); }) {
    settings.lists["dilations"] = {1, options->dilation_h(), options->dilation_w(), 1};
  }
  if constexpr (requires { options->height(); }) {
    settings.lists["ksize"] = {1, options->height(), options->width(), 1};
  } else {
    settings.words["filter_format"] = "OHWI";
  }
}

void read_volume_window(const schema::Conv3d* options, Settings& settings) {
  if (options == nullptr) return;
  read_activation(options, settings);
  settings.words["padding"] = EnumNamePadding(options->padding());
  settings.lists["strides"] = {1, options->stride_d(), options->stride_h(), options->stride_w(), 1};
  settings.lists["dilations"] = {1, options->dilation_d(), options->dilation_h(), options->dilation_w(), 1};
}

template <class Options>
void read_recurrence(const Options* options, Settings& settings) {
  if (options == nullptr) return;
  if (options->activation() != schema::Fused::NONE)
    settings.words["activation"] = activation_operator(options->activation());
  settings.integers["time_major"] = options->time_major();
  if constexpr (requires { options->cell_clip(); }) settings.reals["cell_clip"] = options->cell_clip();
  if constexpr (requires { options->merge_outputs(); }) settings.integers["merge_outputs"] = options->merge_outputs();
}

template <class Options>
void read_alignment(const Options* options, Settings& settings) {
  if (options == nullptr) return;
  settings.integers = {{"align_corners", options->align_corners()},
                       {"half_pixel_centers", options->half_pixel_centers()}};
}

void read_single_options(const schema::Operator& op, Settings& settings) {
  for (const auto* options :
       {op.options_as_Add(), op.options_as_Sub(), op.options_as_Mul(), op.options_as_Div(), op.options_as_L2Norm()}) {
    read_activation(options, settings);
  }
  if (const auto* options = op.options_as_Softmax()) settings.reals["beta"] = options->value();
  if (const auto* options = op.options_as_LeakyRelu()) settings.reals["alpha"] = options->value();
  if (const auto* options = op.options_as_Reducer()) settings.integers["keep_dims"] = options->value();
  if (const auto* options = op.options_as_Gelu()) settings.integers["approximate"] = options->value();
  if (const auto* options = op.options_as_Split()) settings.integers["num_split"] = options->value();
  if (const auto* options = op.options_as_SpaceToDepth()) settings.integers["block_size"] = options->value();
  if (const auto* options = op.options_as_DepthToSpace()) settings.integers["block_size"] = options->value();
  if (const auto* options = op.options_as_Reshape()) settings.lists["new_shape"] = read_axes(options->values());
  if (const auto* options = op.options_as_Squeeze()) settings.lists["squeeze_dims"] = read_axes(options->values());
  if (const auto* options = op.options_as_MirrorPad()) settings.words["mode"] = EnumNameMirror(options->mode());
}

// How many of the first fields of a table of options are accounted for. Those that are not read above are named here.
int known_fields(schema::Options type) {
  using Kind = schema::Options;
  switch (type) {
    case Kind::Conv3d: return 8;
    case Kind::Conv:                      // the type of the bias
    case Kind::Depthwise: return 7;       // a multiplier that the filter implies
    case Kind::TransposeConv:             // the type of the bias
    case Kind::SequenceLstm:              // the clip of a projection, and how LiteRT quantises real inputs on the fly
    case Kind::FullyConnected: return 5;  // how it quantises them, and the type of the bias
    case Kind::SequenceRnn:
    case Kind::BatchMatMul: return 3;  // how it quantises them
    case Kind::BidirectionalRnn:       // the same
    case Kind::Bilinear: return 4;     // a height and a width that LiteRT no longer reads
    case Kind::Add:
    case Kind::Sub: return 2;      // whether int16 scales are powers of two
    case Kind::BidirectionalLstm:  // as SequenceLstm
    case Kind::Pool:
    case Kind::StridedSlice: return 6;
    case Kind::FakeQuant:
    case Kind::Lrn: return 4;
    case Kind::Concatenation:
    case Kind::Cumsum:
    case Kind::Gather:
    case Kind::Nearest:
    case Kind::Pack:  // the number of inputs
    case Kind::Unpack: return 2;
    default: break;
  }
  // The options of CAST, SHAPE and SPLIT_V repeat what their tensors say, as do those of ARG_MAX and ARG_MIN.
  static const std::map<int, int> kUndeclared = {{37, 2}, {55, 1}, {79, 1}};
  if (kUndeclared.contains(static_cast<int>(type))) return kUndeclared.at(static_cast<int>(type));
  return std::string_view(EnumNameOptions(type)).empty() ? 0 : 1;
}

// A table's own index lists its fields, whether or not Ridge's schema declares them.
void note_unknown_options(const schema::Operator& op, flatbuffers::Verifier& verifier, Settings& settings) {
  const auto* table = static_cast<const flatbuffers::Table*>(op.options());
  if (table == nullptr || op.options_type() == schema::Options::NONE) return;
  if (!table->VerifyTableStart(verifier) || !verifier.EndTable()) fail("its options are damaged");
  const int slots = flatbuffers::ReadScalar<flatbuffers::voffset_t>(table->GetVTable()) / 2 - 2;
  constexpr int kMaxFields = 64;
  if (slots > kMaxFields) fail("its options have {} fields", slots);
  for (int field = known_fields(op.options_type()); field < slots; ++field) {
    if (table->CheckField(flatbuffers::FieldIndexToOffset(field)))
      settings.others.insert(fmt::format("option {}", field));
  }
}

// MediaPipe stores a C structure: the padding, where 1 is SAME and 2 is VALID, and the strides across and down.
void read_transpose_bias_options(const schema::Operator& op, Settings& settings) {
  std::array<std::int32_t, 3> fields{};
  const auto* bytes = op.custom_options();
  if (bytes == nullptr || bytes->size() < sizeof(fields)) fail("its custom options are cut short");
  std::memcpy(fields.data(), bytes->data(), sizeof(fields));
  const auto [padding, across, down] = fields;
  settings.words["padding"] = padding == 1 ? "SAME" : (padding == 2 ? "VALID" : std::to_string(padding));
  settings.words["filter_format"] = "OHWI";
  settings.lists["strides"] = {1, down, across, 1};
  if (std::any_of(bytes->data() + sizeof(fields), bytes->data() + bytes->size(), std::identity())) {
    settings.others.insert("custom option 3");
  }
}

}  // namespace

std::string type_name(const schema::OperatorCode& code) {
  constexpr std::size_t kLongestName = 128;
  const auto builtin = std::max(code.builtin(), static_cast<schema::Builtin>(code.small_builtin()));
  if (builtin == schema::Builtin::CUSTOM && code.custom() != nullptr) {
    return printable(code.custom()->string_view().substr(0, kLongestName));
  }
  const std::string name = EnumNameBuiltin(builtin);
  return name.empty() ? fmt::format("builtin {}", static_cast<int>(builtin)) : name;
}

std::string shared_operator(const std::string& type) {
  // clang-format off
  static const std::map<std::string, std::string> kOperators = {
      {"ABS", "Abs"}, {"ADD", "Add"}, {"ADD_N", "AddN"}, {"ARG_MAX", "ArgMax"}, {"ARG_MIN", "ArgMin"},
      {"AVERAGE_POOL_2D", "AvgPool"}, {"BATCH_MATMUL", "BatchMatMul"}, {"BATCH_TO_SPACE_ND", "BatchToSpaceND"},
      {"BROADCAST_TO", "BroadcastTo"}, {"CAST", "Cast"}, {"CEIL", "Ceil"}, {"CONCATENATION", "ConcatV2"},
      {"CONV_2D", "Conv2D"}, {"COS", "Cos"}, {"DEPTHWISE_CONV_2D", "DepthwiseConv2dNative"},
      {"DEPTH_TO_SPACE", "DepthToSpace"}, {"DEQUANTIZE", "Identity"}, {"DIV", "Div"}, {"ELU", "Elu"},
      {"EQUAL", "Equal"}, {"EXP", "Exp"}, {"EXPAND_DIMS", "ExpandDims"}, {"FAKE_QUANT", "FakeQuantWithMinMaxArgs"},
      {"FILL", "Fill"}, {"FLOOR", "Floor"}, {"FLOOR_DIV", "FloorDiv"}, {"FLOOR_MOD", "FloorMod"},
      {"FULLY_CONNECTED", "FullyConnected"}, {"GATHER", "Gather"}, {"GELU", "Gelu"}, {"GREATER", "Greater"},
      {"GREATER_EQUAL", "GreaterEqual"}, {"HARD_SWISH", "HardSwish"}, {"L2_NORMALIZATION", "L2Normalize"},
      {"LEAKY_RELU", "LeakyRelu"}, {"LESS", "Less"}, {"LESS_EQUAL", "LessEqual"},
      {"LOCAL_RESPONSE_NORMALIZATION", "LRN"}, {"LOG", "Log"}, {"LOGICAL_AND", "LogicalAnd"},
      {"LOGICAL_NOT", "LogicalNot"}, {"LOGICAL_OR", "LogicalOr"}, {"LOGISTIC", "Sigmoid"},
      {"LOG_SOFTMAX", "LogSoftmax"}, {"MAXIMUM", "Maximum"}, {"MAX_POOL_2D", "MaxPool"}, {"MEAN", "Mean"},
      {"MINIMUM", "Minimum"}, {"MIRROR_PAD", "MirrorPad"}, {"MUL", "Mul"}, {"NEG", "Neg"},
      {"NON_MAX_SUPPRESSION_V4", "NonMaxSuppressionV4"}, {"NON_MAX_SUPPRESSION_V5", "NonMaxSuppressionV5"},
      {"NOT_EQUAL", "NotEqual"}, {"PACK", "Pack"}, {"PAD", "Pad"}, {"PADV2", "PadV2"}, {"POW", "Pow"},
      {"PRELU", "Prelu"}, {"QUANTIZE", "Identity"}, {"RANGE", "Range"}, {"RANK", "Rank"}, {"REDUCE_MAX", "Max"},
      {"REDUCE_MIN", "Min"}, {"REDUCE_PROD", "Prod"}, {"RELU", "Relu"}, {"RELU6", "Relu6"},
      {"RELU_0_TO_1", "Relu0To1"}, {"RELU_N1_TO_1", "ReluN1To1"}, {"RESHAPE", "Reshape"},
      {"RESIZE_BILINEAR", "ResizeBilinear"}, {"RESIZE_NEAREST_NEIGHBOR", "ResizeNearestNeighbor"},
      {"REVERSE_V2", "ReverseV2"}, {"ROUND", "Round"}, {"RSQRT", "Rsqrt"}, {"SELECT", "Select"},
      {"SELECT_V2", "SelectV2"}, {"SHAPE", "Shape"}, {"SIGN", "Sign"}, {"SIN", "Sin"}, {"SLICE", "Slice"},
      {"SOFTMAX", "Softmax"}, {"SPACE_TO_BATCH_ND", "SpaceToBatchND"}, {"SPACE_TO_DEPTH", "SpaceToDepth"},
      {"SPLIT", "Split"}, {"SPLIT_V", "SplitV"}, {"SQRT", "Sqrt"}, {"SQUARE", "Square"},
      {"SQUARED_DIFFERENCE", "SquaredDifference"}, {"SQUEEZE", "Squeeze"}, {"STRIDED_SLICE", "StridedSlice"},
      {"SUB", "Sub"}, {"SUM", "Sum"}, {"TANH", "Tanh"}, {"TILE", "Tile"}, {"TRANSPOSE", "Transpose"},
      {"TRANSPOSE_CONV", "Conv2DBackpropInput"}, {"UNPACK", "Unpack"}, {"ZEROS_LIKE", "ZerosLike"},
      {"Convolution2DTransposeBias", "Convolution2DTransposeBias"}, {"DENSIFY", "Identity"}, {"GATHER_ND", "GatherNd"},
      {"FlexErf", "Erf"}, {"FlexCombinedNonMaxSuppression", "CombinedNonMaxSuppression"},
      {"REDUCE_ALL", "All"}, {"REDUCE_ANY", "Any"}, {"TOPK_V2", "TopKV2"}, {"CUMSUM", "Cumsum"},
      {"CONV_3D", "Conv3D"}, {"CONV_3D_TRANSPOSE", "Conv3DBackpropInputV2"}, {"SCATTER_ND", "ScatterNd"},
      {"UNSORTED_SEGMENT_MAX", "UnsortedSegmentMax"}, {"UNSORTED_SEGMENT_MIN", "UnsortedSegmentMin"},
      {"UNSORTED_SEGMENT_PROD", "UnsortedSegmentProd"}, {"UNSORTED_SEGMENT_SUM", "UnsortedSegmentSum"},
      {"UNIDIRECTIONAL_SEQUENCE_LSTM", "SequenceLstm"}, {"UNIDIRECTIONAL_SEQUENCE_RNN", "SequenceRnn"},
      {"BIDIRECTIONAL_SEQUENCE_LSTM", "BidirectionalLstm"}, {"BIDIRECTIONAL_SEQUENCE_RNN", "BidirectionalRnn"},
      {"TFLite_Detection_PostProcess", "TFLite_Detection_PostProcess"}};
  // clang-format on
  return kOperators.contains(type) ? kOperators.at(type) : "";
}

Settings read_settings(const std::string& type, const schema::Operator& op, flatbuffers::Verifier& verifier) {
  Settings settings;
  note_unknown_options(op, verifier, settings);
  if (type == "Convolution2DTransposeBias") read_transpose_bias_options(op, settings);
  if (type == "CAST") settings.integers["saturates"] = 1;
  // Without its options, an operator gets zeros from LiteRT, and not TensorFlow's defaults.
  if (type == "SOFTMAX") settings.reals["beta"] = 0;
  if (type == "LEAKY_RELU") settings.reals["alpha"] = 0;
  if (type == "LOCAL_RESPONSE_NORMALIZATION") settings.reals["beta"] = 0;
  read_single_options(op, settings);
  read_window(op.options_as_Conv(), settings);
  read_window(op.options_as_Depthwise(), settings);
  read_window(op.options_as_Pool(), settings);
  read_window(op.options_as_TransposeConv(), settings);
  read_volume_window(op.options_as_Conv3d(), settings);
  read_recurrence(op.options_as_SequenceLstm(), settings);
  read_recurrence(op.options_as_SequenceRnn(), settings);
  read_recurrence(op.options_as_BidirectionalLstm(), settings);
  read_recurrence(op.options_as_BidirectionalRnn(), settings);
  read_alignment(op.options_as_Bilinear(), settings);
  read_alignment(op.options_as_Nearest(), settings);
  if (const auto* dense = op.options_as_FullyConnected()) {
    read_activation(dense, settings);
    settings.integers = {{"weights_format", dense->weights_format()}, {"keep_num_dims", dense->keep_num_dims()}};
  }
  if (const auto* join = op.options_as_Concatenation()) {
    read_activation(join, settings);
    settings.integers = {{"axis", join->axis()}};
  }
  if (const auto* lrn = op.options_as_Lrn()) {
    settings.integers = {{"depth_radius", lrn->radius()}};
    settings.reals = {{"bias", lrn->bias()}, {"alpha", lrn->alpha()}, {"beta", lrn->beta()}};
  }
  if (const auto* gather = op.options_as_Gather()) {
    settings.integers = {{"axis", gather->axis()}, {"batch_dims", gather->batch_dims()}};
  }
  if (const auto* masks = op.options_as_StridedSlice()) {
    settings.integers = {{"begin_mask", masks->begin()},
                         {"end_mask", masks->end()},
                         {"ellipsis_mask", masks->ellipsis()},
                         {"new_axis_mask", masks->new_axis()},
                         {"shrink_axis_mask", masks->shrink_axis()},
                         {"offset", masks->offset()}};
  }
  if (const auto* range = op.options_as_FakeQuant()) {
    settings.integers = {{"num_bits", range->num_bits()}, {"narrow_range", range->narrow_range()}};
    settings.reals = {{"min", range->min()}, {"max", range->max()}};
  }
  if (const auto* stack = op.options_as_Pack()) settings.integers = {{"axis", stack->axis()}};
  if (const auto* stack = op.options_as_Unpack())
    settings.integers = {{"num", stack->count()}, {"axis", stack->axis()}};
  if (const auto* sum = op.options_as_Cumsum()) {
    settings.integers = {{"exclusive", sum->exclusive()}, {"reverse", sum->reverse()}};
  }
  if (const auto* batch_matmul = op.options_as_BatchMatMul()) {
    settings.integers = {{"adj_x", batch_matmul->adj_x()}, {"adj_y", batch_matmul->adj_y()}};
  }
  return settings;
}

Shape read_axes(const flatbuffers::Vector<std::int32_t>* list) {
  if (list == nullptr) return {};
  if (list->size() > kMaxRank) fail("a tensor has {} axes, and the limit is {}", list->size(), kMaxRank);
  return {list->begin(), list->end()};
}

}  // namespace ridge::tflite
