// Attention as one kernel, which never holds more than a block of the scores.
#include <algorithm>
#include <limits>
#include <vector>

#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"
#include "support/error.h"
#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

struct QueryTiling {
  ProgramSpec program;
  Index queries;     // those of one work-group
  Index slices = 1;  // the work-groups that share them, each with some of the values' features
};

QueryTiling tile_queries_for_cpu(const Shape& query, Index value_features, bool stages, const KernelVariant& variant,
                                 const DeviceInfo& device) {
  // Room for features comes in steps of this too, so that few programs serve all sizes.
  constexpr Index kKeys = 48;
  const Index width = variant.register_width;
  const Index features = round_up(std::max(query[3], value_features), kKeys);
  const Index vector_bytes = (2 * features + kKeys) * width * kFloatBytes;
  const Index room = device.local_bytes - (stages ? kKeys * features : 16) * kFloatBytes;
  if (vector_bytes > room) {
    fail<Unsupported>("heads of {} features do not fit the local memory of {}", std::max(query[3], value_features),
                      device.name);
  }
  const Index vectors = query[2] > width && 2 * vector_bytes <= room ? 2 : 1;
  const Index rows = vectors == 2 && width < 16 ? 6 : 8;
  return {{"attention_cpu",
           1,
           width,
           {{"ROWS", rows}, {"VECTORS", vectors}, {"KEYS", kKeys}, {"FEATURES", features}, {"STAGES", stages ? 1 : 0}}},
          vectors * width};
}

QueryTiling tile_queries_for_gpu(Index value_features, const KernelVariant& variant) {
  constexpr Index kLanes = 4;
  constexpr Index kMostColumns = 2;  // each takes sixteen registers
  Index side = 8;
  while (side * side > variant.group()) side /= 2;
  const Index slices = divide_up(value_features, side * kLanes * kMostColumns);
  const Index columns = divide_up(value_features, side * kLanes * slices);
  return {{"attention_gpu", side * side, kLanes, {{"SIDE", side}, {"COLUMNS", columns}}}, side * kLanes, slices};
}

Heads heads_of(const HeadView& view) { return {view.offset, view.strides[0], view.strides[1], view.strides[2]}; }

}  // namespace

KernelPtr prepare(const Attention& attention, const Request& request, const KernelVariant& variant) {
  const Problem& problem = request.problem;
  const HeadView query = attention.input_view(problem.inputs, 0);
  const HeadView key = attention.input_view(problem.inputs, 1);
  const HeadView value = attention.input_view(problem.inputs, 2);
  const HeadView output = attention.output_view(problem.inputs);
  const bool masked = problem.inputs.size() == 4;
  const HeadView mask{.strides = masked ? broadcast_strides(problem.inputs[3]) : Shape(4)};
  Session& session = session_of(request);
  const Formats formats(request);
  const bool stages = formats.input(1).type != kF32 || formats.input(2).type != kF32;
  const QueryTiling tiling = variant.gpu
                                 ? tile_queries_for_gpu(value.shape[3], variant)
                                 : tile_queries_for_cpu(query.shape, value.shape[3], stages, variant, session.info());
  Program& program = session.programs().get(with_tensors(tiling.program, {{"output", formats.output},
                                                                          {"query", formats.input(0)},
                                                                          {"key", formats.input(1)},
                                                                          {"value", formats.input(2)},
                                                                          {"mask", formats.input(3)}}));
  const Index groups = query.shape[0] * attention.heads * divide_up(query.shape[2], tiling.queries) * tiling.slices;
  const AttentionParams params{.query = heads_of(query),
                               .key = heads_of(key),
                               .value = heads_of(value),
                               .output = heads_of(output),
                               .mask = heads_of(mask),
                               .mask_key_step = mask.strides[3],
                               .heads = attention.heads,
                               .sharing = attention.heads / attention.key_heads,
                               .queries = query.shape[2],
                               .keys = key.shape[2],
                               .features = query.shape[3],
                               .value_features = value.shape[3],
                               .masked = masked ? 1 : 0,
                               .causal = attention.causal ? 1 : 0,
                               .scale = attention.scale,
                               .empty_row = attention.zeroes_masked_rows ? 0 : std::numeric_limits<float>::quiet_NaN()};
  return make_queued_kernel(request, uniform_traits(variant.name() + " attention", problem, Layout::channels_first),
                            [=, &session, &program](const Binding& buffers) {
                              return one_launch(session, program, groups * program.group,
                                                formats.output.at(buffers.output), formats.input_at(buffers, 0),
                                                formats.input_at(buffers, 1), formats.input_at(buffers, 2),
                                                formats.input_at(buffers, 3), params);
                            });
}

}  // namespace ridge::opencl
