// Applies a function of one vector to each float of a plane.
#if defined(RIDGE_SIMD_MAPS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RIDGE_SIMD_MAPS_INL_H
#undef RIDGE_SIMD_MAPS_INL_H
#else
#define RIDGE_SIMD_MAPS_INL_H
#endif

#include "kernels/providers/simd/common/vectors-inl.h"
#include "kernels/providers/simd/elementwise/loop_nest.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

// For the usual functions whose steps form one long chain. A core cannot look far enough ahead to overlap those of
// several vectors, so the compiler interleaves them (see flags.cmake).
constexpr int kInterleaved = kLanes > 1 ? 4 : 1;

template <int kAtOnce = 1, class Function>
HWY_NOINLINE void map_rows(const Plane plane, const Function function) {
  for (Index row = 0; row < plane.outer.count; ++row) {
    const float* from = plane.first + row * plane.outer.first;
    float* to = plane.target + row * plane.outer.target;
    Index done = 0;
    for (; kAtOnce > 1 && done + kAtOnce * kLanes <= plane.inner.count; done += kAtOnce * kLanes) {
      Vector results[kAtOnce];
      RIDGE_UNROLL
      for (int v = 0; v < kAtOnce; ++v) results[v] = function(Whole().load(from + done + v * kLanes));
      RIDGE_UNROLL
      for (int v = 0; v < kAtOnce; ++v) Whole().store(results[v], to + done + v * kLanes);
    }
    for_vectors(plane.inner.count - done, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      access.store(function(access.load(from + done + i)), to + done + i);
    });
  }
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
