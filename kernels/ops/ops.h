#pragma once

#include <variant>

#include "kernels/ops/elementwise/activation.h"
#include "kernels/ops/elementwise/binary.h"
#include "kernels/ops/elementwise/cast.h"
#include "kernels/ops/elementwise/compare.h"
#include "kernels/ops/elementwise/modulo.h"
#include "kernels/ops/elementwise/rotary.h"
#include "kernels/ops/elementwise/unary.h"
#include "kernels/ops/elementwise/where.h"
#include "kernels/ops/matrix/attention.h"
#include "kernels/ops/matrix/cached_attention.h"
#include "kernels/ops/matrix/dynamic_int8.h"
#include "kernels/ops/matrix/gemm.h"
#include "kernels/ops/matrix/matmul.h"
#include "kernels/ops/matrix/projection.h"
#include "kernels/ops/matrix/recurrent.h"
#include "kernels/ops/movement/concat.h"
#include "kernels/ops/movement/convert.h"
#include "kernels/ops/movement/depth_to_space.h"
#include "kernels/ops/movement/gather.h"
#include "kernels/ops/movement/pad.h"
#include "kernels/ops/movement/reshape.h"
#include "kernels/ops/movement/scatter.h"
#include "kernels/ops/movement/shuffle.h"
#include "kernels/ops/movement/slice.h"
#include "kernels/ops/movement/transpose.h"
#include "kernels/ops/reduction/cum_sum.h"
#include "kernels/ops/reduction/group_norm.h"
#include "kernels/ops/reduction/layer_norm.h"
#include "kernels/ops/reduction/normalize.h"
#include "kernels/ops/reduction/reduce.h"
#include "kernels/ops/reduction/rms_norm.h"
#include "kernels/ops/reduction/softmax.h"
#include "kernels/ops/reduction/top_k.h"
#include "kernels/ops/spatial/conv.h"
#include "kernels/ops/spatial/deconv.h"
#include "kernels/ops/spatial/lrn.h"
#include "kernels/ops/spatial/pool.h"
#include "kernels/ops/spatial/resize.h"
#include "kernels/ops/spatial/volumes.h"

// The list of operators: one vocabulary for graphs and kernels. common/operator.h says what each of them provides.
namespace ridge {

using Op = std::variant<
    // spatial
    Conv, Deconv, Pool, Lrn, Resize, Conv3d, Deconv3d, Pool3d,
    // matrix
    Gemm, MatMul, Attention, Recurrent, DynamicGemm, DynamicConv,
    // matrix, for language models
    Embedding, Projection, CachedAttention, LastToken,
    // elementwise
    Activation, Unary, Binary, Modulo, Compare, Where, Cast, Rotary,
    // reduction
    Reduce, Softmax, Normalize, LayerNorm, GroupNorm, RmsNorm, TopK, CumSum,
    // movement
    Concat, Slice, Gather, Scatter, Pad, Transpose, Reshape, Shuffle, DepthToSpace, Convert>;

std::string_view op_name(const Op& op);
std::string op_attributes(const Op& op);

// These throw InputError where the inputs do not fit. They take neither weights nor the operands of post-ops.
std::vector<Shape> output_shapes(const Op& op, Shapes inputs);
Shape output_shape(const Op& op, Shapes inputs);  // the first
std::vector<DataType> output_types(const Op& op, Types inputs);

Index op_macs(const Op& op, Shapes inputs, const Shape& output);
// Nominal arithmetic: two for each MAC, or the operator's own count, or else 0.
Index op_operations(const Op& op, Shapes inputs, const Shape& output);

bool has_weights(const Op& op);
// Empty for an operator without weights.
Shape weight_shape(const Op& op, const Shape& input);
// Whether the channels that its weights make are the last axis of its output, as in a Gemm, or else axis 1.
bool has_channels_at_end(const Op& op);
bool is_index_input(const Op& op, std::size_t input);
bool is_composite(const Op& op);

}  // namespace ridge
