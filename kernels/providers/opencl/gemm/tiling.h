#pragma once

#include <string>
#include <vector>

#include "kernels/providers/opencl/programs.h"
#include "kernels/providers/opencl/variant.h"
#include "kernels/types/layout.h"
#include "kernels/types/window.h"

// The ways to cut a GEMM into tasks, each with an estimate of its time.
namespace ridge::opencl {

// What a GEMM multiplies; see cl/common/panels.cl.
struct Arithmetic {
  Index per_word = 1;
  bool halves = false;
  DataType weights = DataType::f32;  // as they are stored. A word of integers counts as an f32
  bool converts_input = false;
  Index vnni = 0;  // Features::vnni, where it is used
};

// A convolution as one GEMM for each group. The images have the channels of one group.
struct GemmShape {
  // A plain product of matrices, whose rows are images of one pixel.
  static GemmShape of_matrices(Index rows, Index depth, Index columns, Index groups) {
    return {ImageShape({rows, depth, 1, 1}), ImageShape({rows, columns, 1, 1}), {}, groups};
  }

  Index rows() const { return out.pixels(); }
  Index taps() const { return window[0].kernel * window[1].kernel; }
  Index depth() const { return taps() * in.channels; }
  bool pointwise() const { return window == Window{} && !planar; }

  ImageShape in;
  ImageShape out;
  Window window;
  Index groups = 1;
  bool planar = false;  // whether the input is channels-first
  Arithmetic arithmetic;
};

struct Tiling {
  std::string name;     // the tile's size, and any split of the depth
  ProgramSpec program;  // without its tensors and its activation
  Index panel;          // the columns of a panel of weights
  Index words;          // its rows
  Index task_pixels;    // of one work-group
  Index task_panels = 1;
  Index block_pixels = 0;
  Index staged_pitch = 0;
  Index splits = 1;
  int input_shift = 0;  // what the kernel adds to int8 inputs
  double cost = 0;      // as Variant::cost
};

// What the estimates take a device to cost, in multiply-adds at its peak rate.
struct Costs {
  Costs(const KernelVariant& variant, const DeviceInfo& device);

  // Of a kernel that overlaps its arithmetic, though not perfectly, with reading its weights from memory.
  double with_weights(double arithmetic, const GemmShape& shape) const;

  double launch;
  double weight_byte;
  double passed_float;  // one that a kernel writes and the next reads
};

// All that fit the device: at least one.
std::vector<Tiling> list_tilings(const GemmShape& shape, const KernelVariant& variant, const DeviceInfo& device);

// The one that the variant names, or else the cheapest.
Tiling choose_tiling(const GemmShape& shape, const KernelVariant& variant, const DeviceInfo& device);

}  // namespace ridge::opencl
