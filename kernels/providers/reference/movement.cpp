#include "kernels/providers/reference/movement.h"

#include <algorithm>
#include <cstring>

namespace ridge::reference {
namespace {

void copy_element(Index bytes, const void* source, Index from, void* target, Index to) {
  std::memcpy(static_cast<std::byte*>(target) + to * bytes, static_cast<const std::byte*>(source) + from * bytes,
              bytes);
}

// Fills the output from the input positions that `map` gives; see map_position.
template <class Map>
void gather(const Context& context, const Binding& buffers, const Map& map) {
  const Shape& output = context.problem.output;
  const Index bytes = context.problem.output_encoding().bytes();
  for (Index i = 0; i < element_count(output); ++i) {
    copy_element(bytes, buffers.inputs[0].data, map_position(i, output, map), buffers.output.data, i);
  }
}

// Copies a whole input into the output, moved along each axis by shift(axis).
template <class Shift>
void place(const Context& context, const Binding& buffers, std::size_t input, const Shift& shift) {
  const Shape& shape = context.problem.inputs[input];
  const auto moved = [&](Index axis, Index at) { return (at + shift(axis)) * stride_of(context.problem.output, axis); };
  const Index bytes = context.problem.output_encoding().bytes();
  for (Index i = 0; i < element_count(shape); ++i) {
    copy_element(bytes, buffers.inputs[input].data, i, buffers.output.data, map_position(i, shape, moved));
  }
}

// Where one channel of one image starts, and how far apart its pixels are.
struct Plane {
  Index first;
  Index step;
};

Plane find_plane(const ImageShape& image, Layout layout, const Buffer& buffer, Index item, Index channel) {
  const Index area = image.height * image.width;
  if (layout == Layout::channels_last) {
    return {item * area * buffer.pixel_stride + channel, buffer.pixel_stride};
  }
  const Index block = channel_block(layout);
  const Index blocks_before = item * divide_up(image.channels, block) + channel / block;
  return {blocks_before * area * block + channel % block, block};
}

}  // namespace

void compute(const DepthToSpace& spread, const Context& context, const Binding& buffers) {
  const Shape& shape = context.problem.inputs[0];
  const Index block_stride = context.problem.output[1] * stride_of(shape, 1);
  gather(context, buffers, [&](Index axis, Index at) {
    if (axis < 2) return at * stride_of(shape, axis);
    const Index block = spread.block[axis - 2];
    return at / block * stride_of(shape, axis) + at % block * block_stride * (axis == 2 ? spread.block[1] : 1);
  });
}

void compute(const Shuffle& shuffle, const Context& context, const Binding& buffers) {
  const Shape& shape = context.problem.output;
  const Index group_size = shape[1] / shuffle.groups;
  gather(context, buffers, [&](Index axis, Index at) {
    return (axis == 1 ? at % shuffle.groups * group_size + at / shuffle.groups : at) * stride_of(shape, axis);
  });
}

void compute(const Concat& concat, const Context& context, const Binding& buffers) {
  Index start = 0;
  for (std::size_t input = 0; input < buffers.inputs.size(); ++input) {
    place(context, buffers, input, [&](Index axis) { return axis == concat.axis ? start : 0; });
    start += context.problem.inputs[input][concat.axis];
  }
}

void compute(const Slice& slice, const Context& context, const Binding& buffers) {
  gather(context, buffers, [&](Index axis, Index at) {
    return (axis == slice.axis ? slice.begin + at * slice.step : at) * stride_of(context.problem.inputs[0], axis);
  });
}

void compute(const Gather& choice, const Context& context, const Binding& buffers) {
  const Shape& shape = context.problem.inputs[0];
  gather(context, buffers, [&](Index axis, Index at) {
    if (axis == choice.axis) at = Gather::position(buffers.inputs[1].as<std::int64_t>()[at], shape[axis]);
    return at * stride_of(shape, axis);
  });
}

void compute(const Pad& pad, const Context& context, const Binding& buffers) {
  const Encoding encoding = context.problem.output_encoding();
  for (Index i = 0; i < element_count(context.problem.output); ++i) encoding.encode(pad.value, buffers.output.data, i);
  place(context, buffers, 0, [&](Index axis) { return pad.before[axis]; });
}

void compute(const Transpose& transpose, const Context& context, const Binding& buffers) {
  gather(context, buffers,
         [&](Index axis, Index at) { return at * stride_of(context.problem.inputs[0], transpose.order[axis]); });
}

void compute(const Reshape& reshape, const Context& context, const Binding& buffers) {
  std::memcpy(buffers.output.data, buffers.inputs[0].data,
              element_count(reshape.shape) * context.problem.output_encoding().bytes());
}

void compute(const Convert& change, const Context& context, const Binding& buffers) {
  const Problem& problem = context.problem;
  convert(problem.output, problem.output_encoding().bytes(), change.from, buffers.inputs[0], change.to, buffers.output);
}

void convert(const Shape& shape, Index element_bytes, Layout from, const Buffer& source, Layout to,
             const Buffer& target) {
  if (from == Layout::channels_first && to == Layout::channels_first) {
    std::memcpy(target.data, source.data, element_count(shape) * element_bytes);
    return;
  }
  const ImageShape image(shape);
  if (channel_block(to) > 1) std::memset(target.data, 0, stored_elements(shape, to) * element_bytes);
  for (Index item = 0; item < image.batch; ++item) {
    for (Index channel = 0; channel < image.channels; ++channel) {
      const Plane read = find_plane(image, from, source, item, channel);
      const Plane written = find_plane(image, to, target, item, channel);
      for (Index i = 0; i < image.height * image.width; ++i) {
        copy_element(element_bytes, source.data, read.first + i * read.step, target.data,
                     written.first + i * written.step);
      }
    }
  }
}

}  // namespace ridge::reference
