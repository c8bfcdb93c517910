#include "kernels/providers/simd/elementwise/copy.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/elementwise/copy.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/common/vectors-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

void copy_singly(const Plane& plane, Range rows, Range columns) {
  for (Index row = rows.begin; row < rows.end; ++row) {
    for (Index column = columns.begin; column < columns.end; ++column) {
      plane.target[row * plane.outer.target + column * plane.inner.target] =
          plane.first[row * plane.outer.first + column * plane.inner.first];
    }
  }
}

// Interleaves two or three runs, as for an RGB image or a channel shuffle. There must be a vector of rows at least.
template <int kRuns>
void interleave(const Plane plane) {
  for (Index next = 0; next < plane.outer.count; next += kLanes) {
    const Index row = std::min(next, plane.outer.count - kLanes);  // the last vector overlaps the one before
    const auto run = [&](Index i)
                         RIDGE_INLINE_LAMBDA { return Whole().load(plane.first + i * plane.inner.first + row); };
    if constexpr (kRuns == 2) {
      hn::StoreInterleaved2(run(0), run(1), Floats(), plane.target + row * kRuns);
    } else {
      hn::StoreInterleaved3(run(0), run(1), run(2), Floats(), plane.target + row * kRuns);
    }
  }
}

// Rows are adjacent in the source and columns in the target.
void transpose(const Plane plane) {
  Index rows = 0;
  const Index columns = plane.inner.count / 4 * 4;
#if HWY_TARGET != HWY_SCALAR
  const hn::FixedTag<float, 4> four;
  for (; rows + 4 <= plane.outer.count; rows += 4) {
    for (Index column = 0; column < columns; column += 4) {
      const float* from = plane.first + column * plane.inner.first + rows;
      const auto load = [&](Index i) RIDGE_INLINE_LAMBDA { return hn::LoadU(four, from + i * plane.inner.first); };
      const auto even_low = hn::InterleaveLower(four, load(0), load(2));
      const auto odd_low = hn::InterleaveLower(four, load(1), load(3));
      const auto even_high = hn::InterleaveUpper(four, load(0), load(2));
      const auto odd_high = hn::InterleaveUpper(four, load(1), load(3));
      float* to = plane.target + rows * plane.outer.target + column;
      hn::StoreU(hn::InterleaveLower(four, even_low, odd_low), four, to);
      hn::StoreU(hn::InterleaveUpper(four, even_low, odd_low), four, to + plane.outer.target);
      hn::StoreU(hn::InterleaveLower(four, even_high, odd_high), four, to + 2 * plane.outer.target);
      hn::StoreU(hn::InterleaveUpper(four, even_high, odd_high), four, to + 3 * plane.outer.target);
    }
  }
#endif
  copy_singly(plane, {0, rows}, {columns, plane.inner.count});
  copy_singly(plane, {rows, plane.outer.count}, {0, plane.inner.count});
}

void copy_rows(const Plane plane) {
  for (Index row = 0; row < plane.outer.count; ++row) {
    const float* from = plane.first + row * plane.outer.first;
    float* to = plane.target + row * plane.outer.target;
    for_vectors(plane.inner.count, [&](Index i, auto access) RIDGE_INLINE_LAMBDA {
      access.store(plane.inner.first == 0 ? splat(*from) : access.load(from + i), to + i);
    });
  }
}

}  // namespace

void copy_any_plane(const Plane& plane) {
  const Loop& outer = plane.outer;
  const Loop& inner = plane.inner;
  if (inner.target == 1 && (inner.first == 0 || inner.first == 1)) return copy_rows(plane);
  if (inner.target != 1 || outer.first != 1) return copy_singly(plane, {0, outer.count}, {0, inner.count});
  const bool zips = outer.target == inner.count && outer.count >= kLanes;
  if (zips && inner.count == 2) return interleave<2>(plane);
  if (zips && inner.count == 3) return interleave<3>(plane);
  transpose(plane);
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(copy_any_plane);

void copy_plane(const Plane& plane) { HWY_DYNAMIC_DISPATCH(copy_any_plane)(plane); }

}  // namespace ridge::simd
#endif
