#include "kernels/providers/simd/common/lanes.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/common/lanes.cpp"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {

Index count_lanes() { return hwy::HWY_NAMESPACE::MaxLanes(hwy::HWY_NAMESPACE::ScalableTag<float>()); }

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(count_lanes);

Index vector_lanes() { return HWY_DYNAMIC_DISPATCH(count_lanes)(); }

}  // namespace ridge::simd
#endif
