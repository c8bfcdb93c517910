#include "kernels/providers/simd/common/kernels.h"
#include "kernels/providers/simd/elementwise/copy.h"

namespace ridge::simd {

KernelPtr prepare_movement(const Request& request) {
  const KernelTraits traits = movement_traits(request);
  const auto filler = std::make_shared<float>();
  const auto lay_out = [traits, filler, problem = request.problem](const Binding& buffers) {
    std::vector<LoopNest> nests;
    for (const Move& move : list_moves(problem, traits, buffers)) {
      if (!move.input) *filler = move.filler;
      const float* source = move.input ? buffers.inputs[*move.input].floats() + move.source_offset : filler.get();
      nests.push_back(LoopNest(move.loops, buffers.output.floats() + move.target_offset, source).with_adjacent_reads());
    }
    return nests;
  };
  return make_nest_kernel(traits, request.threads, copy_plane, lay_out);
}

}  // namespace ridge::simd
