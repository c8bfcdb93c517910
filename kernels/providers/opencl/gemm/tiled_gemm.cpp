#include "kernels/providers/opencl/gemm/tiled_gemm.h"

#include <algorithm>
#include <utility>

#include "support/system/memory.h"

namespace ridge::opencl {

TiledGemm::TiledGemm(Session& session, const GemmShape& shape, Tiling tiling, const Ends& ends,
                     const std::vector<Group>& groups)
    : session_(session),
      shape_(shape),
      tiling_(std::move(tiling)),
      ends_(ends),
      weights_(Encoding{shape.arithmetic.weights}),
      groups_(session.make_constant(std::as_bytes(std::span(groups)))) {
  for (const Group& group : groups) last_input_ = std::max(last_input_, group.first.value());
  const auto complete = [&](ProgramSpec spec, const Ends& own) {
    spec.defines["ACTIVATION"] = activation_option(own.post_ops, session.info());
    return &session.programs().get(with_tensors(
        std::move(spec),
        {{"output", own.output}, {"input", own.input}, {"residual", own.residual}, {"weights", weights_}}));
  };
  // Where the depth is split, the first program's output is the second's input.
  program_ = complete(tiling_.program, tiling_.splits > 1 ? Ends{.input = ends.input} : ends);
  if (tiling_.splits == 1) return;
  const ProgramSpec& main = tiling_.program;
  const ProgramSpec summation{"sum_splits",
                              std::min(main.group, Index{64}),
                              main.width,
                              {{"PANEL", tiling_.panel}, {"PER_WORD", shape.arithmetic.per_word}}};
  summation_ = complete(summation, {ends.output, Format(), ends.residual, ends.post_ops});
}

std::vector<TiledGemm::Group> TiledGemm::regular_groups(const GemmShape& shape, const Tiling& tiling, Index output_step,
                                                        Index input_step) {
  std::vector<Group> groups;
  for (Index i = 0; i < shape.groups; ++i) {
    groups.push_back({i * output_step, i * input_step, i * divide_up(shape.out.channels, tiling.panel)});
  }
  return groups;
}

Index TiledGemm::scratch_bytes() const {
  if (tiling_.splits == 1) return 0;
  return tiling_.splits * shape_.groups * shape_.rows() * round_up(shape_.out.channels, tiling_.panel) * kFloatBytes;
}

void TiledGemm::add_launches(Launches& launches, const Buffers& buffers, const std::vector<Panels>& weights) const {
  for (const Panels& panels : weights) add_launches(launches, buffers, {.memory = panels.memory.get()}, panels.range);
}

void TiledGemm::add_launches(Launches& launches, const Buffers& buffers, const Buffer& weights, Range range) const {
  const ImageShape& in = shape_.in;
  const Operand output = ends_.output.at(buffers.output, shape_.out.channels);
  const Operand input = ends_.input.at(buffers.input, shape_.planar ? 1 : in.channels);
  const Operand residual = ends_.residual.at(buffers.residual, shape_.out.channels);
  const Index stride = input.storage.pixel_stride.value();
  const Index area = in.height * in.width;
  const GemmParams params{
      .down = axis_of(shape_.window[0], in.height, shape_.out.height),
      .across = axis_of(shape_.window[1], in.width, shape_.out.width),
      .pixels = shape_.rows(),
      .pointwise = shape_.pointwise() ? 1 : 0,
      .planes = shape_.planar ? in.channels : 1,
      .channels = shape_.planar ? 1 : in.channels,
      .plane_step = area,
      .image_step = area * (shape_.planar ? in.channels : stride),
      .input_end = last_input_ + (shape_.planar ? in.pixels() * in.channels : (in.pixels() - 1) * stride + in.channels),
      .words = tiling_.words,
      .group_outputs = shape_.out.channels,
      .group_panels = divide_up(shape_.out.channels, tiling_.panel),
      .first_panel = range.begin,
      .panels = range.size(),
      .task_pixels = tiling_.task_pixels,
      .task_panels = tiling_.task_panels,
      .block_pixels = tiling_.block_pixels,
      .staged_pitch = tiling_.staged_pitch,
      .splits = tiling_.splits,
      .post_ops = ends_.post_ops};
  const Index work_groups =
      divide_up(shape_.rows(), tiling_.task_pixels) * divide_up(range.size(), tiling_.task_panels) * tiling_.splits;
  const Index tasks = work_groups * program_->group;
  if (summation_ == nullptr) {
    launches.emplace_back(session_, *program_, tasks, output, input, residual, weights_.at(weights), *groups_, params);
    return;
  }
  const Operand sums = Format().at(buffers.scratch);
  launches.emplace_back(session_, *program_, tasks, sums, input, sums, weights_.at(weights), *groups_, params);
  launches.emplace_back(session_, *summation_, shape_.rows() * range.size() * tiling_.panel / tiling_.program.width,
                        output, sums, residual, weights_.at(weights), *groups_, params);
}

}  // namespace ridge::opencl
