#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/elementwise/copy.h"

namespace ridge::simd {

KernelPtr prepare_movement(const Request& request) {
  const Movement movement(request);
  const auto filler = std::make_shared<float>();
  const auto lay_out = [movement, filler](const Binding& buffers) {
    std::vector<LoopNest> nests;
    for (const Move& move : movement.moves(buffers)) {
      if (!move.input) *filler = move.filler;
      const float* source = move.input ? buffers.inputs[*move.input].floats() + move.source_offset : filler.get();
      nests.push_back(LoopNest(move.loops, buffers.output.floats() + move.target_offset, source).with_adjacent_reads());
    }
    return nests;
  };
  return make_nest_kernel(movement.traits(), request.threads, copy_plane, lay_out);
}

}  // namespace ridge::simd
