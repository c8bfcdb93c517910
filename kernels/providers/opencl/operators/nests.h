#pragma once

#include <vector>

#include "kernels/core/loops.h"
#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/launch.h"
#include "kernels/providers/opencl/variant.h"

namespace ridge::opencl {

// A loop nest cut into tasks: one vector each on a GPU, and on a CPU enough elements to repay the index arithmetic.
struct Patches {
  Patches(std::vector<Loop> loops, const Steps& start, const KernelVariant& variant);

  Nest nest;
  Index tasks;
};

// Makes the launches that copy elements, and convert them if the two encodings, of real types, differ.
class Copier {
 public:
  Copier(Session& session, const KernelVariant& variant, const Encoding& from, const Encoding& to);

  Launch launch(const Move& move, const Buffer& source, const Buffer& target) const;

 private:
  Session& session_;
  KernelVariant variant_;
  Encoding from_;
  Encoding to_;
  Program& program_;
};

}  // namespace ridge::opencl
