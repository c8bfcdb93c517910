#include "kernels/providers/clblast/algorithms.h"

#include <clblast.h>

#include <cstdlib>

#include "kernels/providers/clblast/tuner_results.h"
#include "support/error.h"
#include "support/system/memory.h"
#include "support/text.h"

namespace ridge::clblast {
namespace {

namespace library = ::clblast;

void check(library::StatusCode status, std::string_view routine) {
  if (status == library::StatusCode::kSuccess) return;
  fail<std::runtime_error>("CLBlast's {} failed with status {}", routine, static_cast<int>(status));
}

// CLBlast pads large matrices into a temporary buffer, which it would otherwise allocate in each call. The queue runs
// one GEMM at a time, so they all share this one.
class Workspace {
 public:
  static Workspace& of(opencl::Session& session) {
    static auto& all = *new std::map<const opencl::Session*, Workspace>;  // sessions are never destroyed either
    return all[&session];
  }

  void reserve(opencl::Session& session, Index bytes) {
    if (bytes <= bytes_) return;
    memory_ = session.make_memory(bytes);
    bytes_ = bytes;
  }

  cl_mem handle() const { return memory_ != nullptr ? memory_->handle() : nullptr; }

 private:
  std::unique_ptr<opencl::Memory> memory_;
  Index bytes_ = 0;
};

// CLBlast would release its programs after the driver has destroyed its thread-local state, which corrupts the heap
// under Oclgrind. This thread-local object is made later, and so is destroyed first.
struct ProgramReleaser {
  ~ProgramReleaser() { library::ClearCache(); }
};

// Row-major c[m, n] = a[m, k] b[k, n], where `b` may be stored transposed.
class GemmCall {
 public:
  struct Sizes {
    Index m, n, k;
    Index a_stride, b_stride, c_stride;
    bool b_transposed = false;
  };

  GemmCall(opencl::Session& session, const Sizes& sizes)
      : session_(session), workspace_(Workspace::of(session)), sizes_(sizes) {
    // With offsets of zero CLBlast might use the matrices in place, so offsets of 1 ask for the most that it can need.
    std::size_t bytes = 0;
    cl_command_queue queue = session.queue();
    check(library::GemmTempBufferSize<float>(kOrder, library::Transpose::kNo, b_transpose(), sizes.m, sizes.n, sizes.k,
                                             1, sizes.a_stride, 1, sizes.b_stride, 1, sizes.c_stride, &queue, bytes),
          "GemmTempBufferSize");
    workspace_.reserve(session, static_cast<Index>(bytes));
  }

  void operator()(const Operand& a, const Operand& b, const Operand& c) const {
    cl_command_queue queue = session_.queue();
    check(library::Gemm(kOrder, library::Transpose::kNo, b_transpose(), sizes_.m, sizes_.n, sizes_.k, 1.0F, a.memory,
                        a.offset, sizes_.a_stride, b.memory, b.offset, sizes_.b_stride, 0.0F, c.memory, c.offset,
                        sizes_.c_stride, &queue, nullptr, workspace_.handle()),
          "Gemm");
  }

 private:
  static constexpr library::Layout kOrder = library::Layout::kRowMajor;
  library::Transpose b_transpose() const {
    return sizes_.b_transposed ? library::Transpose::kYes : library::Transpose::kNo;
  }

  opencl::Session& session_;
  Workspace& workspace_;
  Sizes sizes_;
};

Operand advanced(Operand operand, Index floats) { return {operand.memory, operand.offset + floats}; }

struct Geometry {
  Geometry(const Conv& given, const Shape& input)
      : conv(given),
        in(input),
        out(conv.output_shape(std::span(&input, 1))),
        inputs(in.channels / conv.groups),
        outputs(out.channels / conv.groups),
        depth(inputs * conv.window[0].kernel * conv.window[1].kernel),
        area(out.height * out.width) {}

  // Calls step(input, filters, output) for each group of each channels-first image.
  template <class Step>
  void for_each_group(const Operands& operands, const Step& step) const {
    for (Index i = 0; i < in.batch * conv.groups; ++i) {
      step(advanced(operands.input, i * inputs * in.height * in.width),
           Operand{operands.weights, i % conv.groups * outputs * depth}, advanced(operands.output, i * outputs * area));
    }
  }

  Conv conv;
  ImageShape in;
  ImageShape out;
  Index inputs;  // of a group
  Index outputs;
  Index depth;
  Index area;
};

// Channels-last pixels are the rows of one matrix, whatever the batch.
Algorithm by_rows(opencl::Session& session, const Geometry& g, bool transposed_weights) {
  const GemmCall multiply(
      session, {g.in.pixels(), g.outputs, g.inputs, g.in.channels, transposed_weights ? g.out.channels : g.inputs,
                g.out.channels, !transposed_weights});
  const auto enqueue = [=](const Operands& operands) {
    for (Index group = 0; group < g.conv.groups; ++group) {
      multiply(advanced(operands.input, group * g.inputs),
               {operands.weights, group * g.outputs * (transposed_weights ? 1 : g.inputs)},
               advanced(operands.output, group * g.outputs));
    }
  };
  return {transposed_weights ? "gemm_nn" : "gemm_nt", 0, enqueue, transposed_weights};
}

Algorithm by_gemv(opencl::Session& session, const Geometry& g) {
  const auto enqueue = [=, &session](const Operands& operands) {
    cl_command_queue queue = session.queue();
    // Unlike Gemm, Gemv multiplies the old output by zero, and a NaN there would stay. This is the C call, since
    // wrapping the handles would retain and release them in every run.
    const float zero = 0;
    opencl::check(
        clEnqueueFillBuffer(queue, operands.output.memory, &zero, sizeof(zero), operands.output.offset * kFloatBytes,
                            g.out.channels * kFloatBytes, 0, nullptr, nullptr),
        "clearing an output");
    g.for_each_group(operands, [&](const Operand& input, const Operand& filters, const Operand& output) {
      check(library::Gemv(library::Layout::kRowMajor, library::Transpose::kNo, g.outputs, g.inputs, 1.0F,
                          filters.memory, filters.offset, g.inputs, input.memory, input.offset, 1, 0.0F, output.memory,
                          output.offset, 1, &queue),
            "Gemv");
    });
  };
  return {"gemv", 0, enqueue};
}

// For a plain 1x1 convolution, a channels-first image already is the matrix that Im2col would make.
Algorithm by_im2col(opencl::Session& session, const Geometry& g) {
  const bool gathers = g.conv.window != Window{};
  const GemmCall multiply(session, {g.outputs, g.area, g.depth, g.depth, g.area, g.area});
  const auto enqueue = [=, &session](const Operands& operands) {
    cl_command_queue queue = session.queue();
    const Slide& down = g.conv.window[0];
    const Slide& across = g.conv.window[1];
    g.for_each_group(operands, [&](const Operand& input, const Operand& filters, const Operand& output) {
      if (gathers) {
        check(library::Im2col<float>(library::KernelMode::kCrossCorrelation, g.inputs, g.in.height, g.in.width,
                                     down.kernel, across.kernel, down.pad_before, across.pad_before, down.stride,
                                     across.stride, down.dilation, across.dilation, input.memory, input.offset,
                                     operands.scratch.memory, operands.scratch.offset, &queue),
              "Im2col");
      }
      multiply(filters, gathers ? operands.scratch : input, output);
    });
  };
  return {gathers ? kIm2col : "gemm_nn", gathers ? g.depth * g.area : 0, enqueue};
}

Algorithm by_convgemm(opencl::Session& session, const Geometry& g) {
  const auto enqueue = [=, &session](const Operands& operands) {
    cl_command_queue queue = session.queue();
    const Slide& down = g.conv.window[0];
    const Slide& across = g.conv.window[1];
    const auto convolve = [&](const Operand& input, const Operand& filters, const Operand& output, Index images = 1) {
      check(
          library::Convgemm<float>(library::KernelMode::kCrossCorrelation, g.inputs, g.in.height, g.in.width,
                                   down.kernel, across.kernel, down.pad_before, across.pad_before, down.stride,
                                   across.stride, down.dilation, across.dilation, g.outputs, images, input.memory,
                                   input.offset, filters.memory, filters.offset, output.memory, output.offset, &queue),
          "Convgemm");
    };
    if (g.conv.groups == 1) {
      convolve(operands.input, {operands.weights, 0}, operands.output, g.in.batch);
    } else {
      g.for_each_group(operands, convolve);
    }
  };
  return {kConvgemm, 0, enqueue};
}

}  // namespace

std::vector<Algorithm> list_algorithms(opencl::Session& session, const Conv& conv, const Shape& input, Layout layout) {
  // This is the only means of passing compiler options to CLBlast, which appends its own without a space.
  setenv("CLBLAST_BUILD_OPTIONS", "-w -cl-denorms-are-zero ", 0);
  thread_local const ProgramReleaser releaser;
  const Geometry geometry(conv, input);
  if (layout == Layout::channels_first) return {by_im2col(session, geometry), by_convgemm(session, geometry)};
  std::vector algorithms = {by_rows(session, geometry, false), by_rows(session, geometry, true)};
  if (geometry.in.pixels() == 1) algorithms.push_back(by_gemv(session, geometry));
  return algorithms;
}

std::vector<std::string> use_tuner_results(const opencl::Session& session, const Path& folder) {
  const std::map<std::string, KernelParameters> results = read_tuner_results(folder, session.info().name);
  for (const auto& [kernel, parameters] : results) {
    const library::StatusCode status =
        library::OverrideParameters(session.device(), kernel, library::Precision::kSingle, parameters);
    if (status == library::StatusCode::kMissingOverrideParameter) {
      fail("the results for {} lack a parameter that CLBlast {} has", kernel, library_version());
    }
    check(status, "OverrideParameters");
  }
  return keys_of(results);
}

std::string library_version() {
  return fmt::format("{}.{}.{}", CLBLAST_VERSION_MAJOR, CLBLAST_VERSION_MINOR, CLBLAST_VERSION_PATCH);
}

}  // namespace ridge::clblast
