// Convolution and GEMM: the choice of a tile, the packing of weights, and the launches.
#include "kernels/providers/opencl/operators/gemm.h"

#include <fmt/core.h>

#include <algorithm>
#include <optional>
#include <utility>

#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/kernels.h"
#include "kernels/runtime/device.h"
#include "support/system/machine.h"
#include "support/system/memory.h"

namespace ridge::opencl {
namespace {

// A convolution as one GEMM for each group.
struct Sizes {
  explicit Sizes(const Problem& problem)
      : equivalent(as_convolution(problem)), in(equivalent.input), out(output_of(equivalent)) {}

  static Shape output_of(const EquivalentConv& given) { return given.conv.output_shape(std::span(&given.input, 1)); }

  Index groups() const { return equivalent.conv.groups; }
  Index group_inputs() const { return in.channels / groups(); }
  Index group_outputs() const { return out.channels / groups(); }
  Index taps() const { return equivalent.conv.window[0].kernel * equivalent.conv.window[1].kernel; }
  Index depth() const { return taps() * group_inputs(); }
  bool pointwise() const { return equivalent.conv.window == Window{}; }

  EquivalentConv equivalent;
  ImageShape in;
  ImageShape out;
};

struct Tiling {
  ProgramSpec program;
  std::string algorithm;
  Index panel;        // the columns of a panel of weights
  Index task_pixels;  // the output pixels of one work-group
};

struct RegisterTile {
  Index rows;
  Index vectors;
};

// The tile that wastes the least arithmetic on partial tiles at the edges. Tiles are listed fastest first, which
// settles a tie.
RegisterTile choose_register_tile(const Sizes& sizes, Index width) {
  if (sizes.out.pixels() <= 2) return {1, 4};
  // Only AVX-512 is known from its width to have 32 registers.
  using Tiles = std::vector<RegisterTile>;
  const Tiles tiles = width == 16 ? Tiles{{6, 4}, {8, 2}, {8, 1}} : Tiles{{6, 2}, {4, 3}};
  const auto cost = [&](const RegisterTile& tile) {
    const double loads_per_fma = 1.0 / static_cast<double>(tile.rows) + 1.0 / static_cast<double>(tile.vectors);
    const Index area = round_up(sizes.out.pixels(), tile.rows) * round_up(sizes.group_outputs(), tile.vectors * width);
    return static_cast<double>(area) * (1 + loads_per_fma / 2);
  };
  return std::ranges::min(tiles, {}, cost);
}

Tiling tile_for_cpu(const Sizes& sizes, const KernelVariant& variant, const DeviceInfo& device) {
  const auto [rows, vectors] = choose_register_tile(sizes, variant.register_width);
  const Index panel = vectors * variant.register_width;
  // Pixels are blocked so that a block's input stays in L2 while every panel of weights is applied to it.
  const Index pixel_bytes = sizes.in.channels * kFloatBytes * sizes.in.pixels() / sizes.out.pixels() + 1;
  const Index budget = std::max(machine().l2_bytes, Index{256} << 10) / 2;
  Index blocks = divide_up(sizes.out.pixels() * pixel_bytes, budget);
  if (device.compute_units > 1) {
    const Index panels = sizes.groups() * divide_up(sizes.group_outputs(), panel);
    blocks = std::max(blocks, divide_up(4 * device.compute_units, panels));
  }
  const Index pointwise = sizes.pointwise() ? 1 : 0;
  return {{"gemm_cpu", 1, variant.register_width, {{"ROWS", rows}, {"VECTORS", vectors}, {"POINTWISE", pointwise}}},
          fmt::format("{} {}x{}", variant.name(), rows, panel),
          panel,
          round_up(divide_up(sizes.out.pixels(), blocks), rows)};
}

Tiling tile_for_gpu(const Sizes& sizes, const KernelVariant& variant, const DeviceInfo& device) {
  constexpr Index kWidth = 4;
  const auto work_groups = [&](Index side, Index rows) {
    return divide_up(sizes.out.pixels(), side * rows) * sizes.groups() *
           divide_up(sizes.group_outputs(), side * kWidth);
  };
  const auto fits = [&](Index side, Index rows) {
    const Index local_floats = side * (side * (rows + kWidth) + 1);
    return side * side <= variant.most_items && local_floats * kFloatBytes <= device.local_bytes;
  };
  // A large tile reads less memory for each output, but the layer must fill it and leave no compute unit idle.
  Index side = sizes.group_outputs() > 8 * kWidth && work_groups(16, 4) >= device.compute_units ? 16 : 8;
  while (side > 1 && !fits(side, 4)) side /= 2;
  if (sizes.pointwise() && sizes.out.pixels() <= 4) {
    return {{"matrix_vector_gpu", side * side, kWidth, {{"SIDE", side}}},
            fmt::format("{} 1x{}", variant.name(), side * kWidth),
            side * kWidth,
            1};
  }
  const Index rows = side == 16 && fits(side, 8) && work_groups(side, 8) >= 4 * device.compute_units ? 8 : 4;
  return {{"gemm_gpu", side * side, kWidth, {{"SIDE", side}, {"ROWS", rows}}},
          fmt::format("{} {}x{}", variant.name(), side * rows, side * kWidth),
          side * kWidth,
          side * rows};
}

// The panels that one buffer holds.
struct Part {
  Range panels;
  std::shared_ptr<Memory> weights;
};

// Writes a panel's bias, and its filters as columns in the order of tap and then channel.
void pack_panel(const Sizes& sizes, const Constant& weights, std::span<const float> bias, Range columns, Index width,
                float* panel) {
  const Index depth = sizes.depth();
  const Index taps = sizes.taps();
  const Index channels = sizes.group_inputs();
  std::vector<float> filters(columns.size() * depth);
  weights.read(columns.begin * depth, filters);
  std::copy_n(&bias[columns.begin], columns.size(), panel);
  for (Index channel = 0; channel < channels; ++channel) {
    for (Index tap = 0; tap < taps; ++tap) {
      float* line = panel + (1 + tap * channels + channel) * width;
      for (Index i = 0; i < columns.size(); ++i) line[i] = filters[i * depth + channel * taps + tap];
    }
  }
}

// Uploads a few panels at a time, so that the host never holds a second copy of large weights.
std::vector<Part> upload_weights(const Request& request, const Sizes& sizes, Index width) {
  constexpr Index kFloatsAtOnce = 1 << 18;
  Session& session = session_of(request);
  const std::vector<float> bias = request.parameters.bias_values();
  const Index group_panels = divide_up(sizes.group_outputs(), width);
  const Index panels = sizes.groups() * group_panels;
  const Index panel_floats = (1 + sizes.depth()) * width;
  const Index zeros = sizes.equivalent.conv.window[1].kernel * sizes.group_inputs();
  const Index most_panels = std::max((session.info().max_buffer_bytes / kFloatBytes - zeros) / panel_floats, Index{1});

  std::vector<Part> parts;
  for (Index first = 0; first < panels; first += most_panels) {
    const Range held{first, std::min(first + most_panels, panels)};
    const Part& part =
        parts.emplace_back(Part{held, session.make_memory((held.size() * panel_floats + zeros) * kFloatBytes)});
    std::vector<float> staged;
    Index written = 0;
    for (Index panel = held.begin; panel < held.end; ++panel) {
      const Index group_start = panel / group_panels * sizes.group_outputs();
      const Index column = group_start + panel % group_panels * width;
      staged.resize(staged.size() + panel_floats);
      pack_panel(sizes, *request.parameters.weights, bias,
                 {column, std::min(column + width, group_start + sizes.group_outputs())}, width,
                 &staged[staged.size() - panel_floats]);
      const bool last = panel + 1 == held.end;
      if (last) staged.resize(staged.size() + zeros);
      if (!last && std::ssize(staged) < kFloatsAtOnce) continue;
      part.weights->write(written * kFloatBytes, std::as_bytes(std::span(staged)));
      written += std::ssize(staged);
      staged.clear();
    }
  }
  return parts;
}

// The activation that kernels know it as, if an epilogue is a GELU after at most a residual.
std::optional<Index> final_gelu(const Problem& problem) {
  const std::size_t before = problem.basic_epilogue().residual ? 1 : 0;
  if (problem.epilogue.size() != before + 1 || problem.epilogue.back().kind != PostOp::apply) return std::nullopt;
  switch (problem.epilogue.back().function.kind) {
    case Unary::gelu: return kGeluByErf;
    case Unary::gelu_tanh: return kGeluByTanh;
    default: return std::nullopt;
  }
}

}  // namespace

bool fuses_gelu(const Problem& problem) { return uses_gemm(problem) && final_gelu(problem); }

GemmWork plan_gemm(const Request& request, const KernelVariant& variant) {
  Session& session = session_of(request);
  const Sizes sizes(request.problem);
  const Tiling tiling = (variant.gpu ? tile_for_gpu : tile_for_cpu)(sizes, variant, session.info());
  Program& program = session.programs().get(tiling.program);
  const BasicEpilogue epilogue = request.problem.basic_epilogue();
  const std::optional<Index> gelu = final_gelu(request.problem);
  KernelTraits traits = strided_traits(tiling.algorithm, request.problem, sizes.equivalent.layout);
  if (epilogue.residual) traits.in_place = 1;

  const Window& window = sizes.equivalent.conv.window;
  const GemmParams shared{.down = axis_of(window[0], sizes.in.height, sizes.out.height),
                          .across = axis_of(window[1], sizes.in.width, sizes.out.width),
                          .pixels = sizes.out.pixels(),
                          .group_inputs = sizes.group_inputs(),
                          .group_outputs = sizes.group_outputs(),
                          .group_panels = divide_up(sizes.group_outputs(), tiling.panel),
                          .task_pixels = tiling.task_pixels};
  const Index panel_tasks = divide_up(sizes.out.pixels(), tiling.task_pixels) * program.group;
  const std::vector<Part> parts = upload_weights(request, sizes, tiling.panel);
  const auto lay_out = [=, &session, &program](const Binding& buffers) {
    const Buffer& residual = buffers.inputs.back();
    GemmParams params = shared;
    params.input = place_of(buffers.inputs[0], sizes.in.channels);
    params.output = place_of(buffers.output, sizes.out.channels);
    params.post_ops = post_ops_of(epilogue, place_of(residual, sizes.out.channels));
    if (gelu) params.post_ops.activation = *gelu;
    Launches launches;
    for (const Part& part : parts) {
      params.first_panel = part.panels.begin;
      params.panels = part.panels.size();
      launches.emplace_back(session, program, panel_tasks * part.panels.size(), buffers.output, buffers.inputs[0],
                            residual, *part.weights, params);
    }
    return launches;
  };
  return {traits, lay_out};
}

KernelPtr prepare_gemm(const Request& request, const KernelVariant& variant) {
  GemmWork work = plan_gemm(request, variant);
  return make_queued_kernel(request, std::move(work.traits), std::move(work.lay_out));
}

}  // namespace ridge::opencl
