// Casts, clamps and additions: kernels on runs of adjacent values.
#include "kernels/providers/simd/quantized/elementwise.h"

#include "kernels/core/integer.h"
#include "kernels/providers/simd/quantized/kernels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/providers/simd/quantized/elementwise.cpp"
#include <hwy/foreach_target.h>

#include "kernels/providers/simd/quantized/lanes-inl.h"

HWY_BEFORE_NAMESPACE();
namespace ridge::simd::HWY_NAMESPACE {
namespace {

// Calls body(i, count) for each vector of a run. They do not overlap, since the run may be changed in place.
template <class Body>
HWY_INLINE void for_run(Index length, const Body& body) {
  Index i = 0;
  for (; i + kLanes <= length; i += kLanes) body(i, kLanes);
  if (i < length) body(i, length - i);
}

HWY_INLINE Vector load_reals(const float* from, Index count, const Encoding& /*encoding*/) {
  return load_first(Floats(), from, count);
}

template <class Element>  // f16 or bf16
HWY_INLINE Vector load_reals(const Element* from, Index count, const Encoding& /*encoding*/) {
  return load_halves(from, count);
}

HWY_INLINE Vector load_reals(const std::int8_t* from, Index count, const Encoding& encoding) {
  return hn::ConvertTo(Floats(), load_int8(from, count) - hn::Set(Integers(), encoding.zero)) * splat(encoding.scale);
}

HWY_INLINE void store_reals(Vector x, float* to, Index count, const Encoding& /*encoding*/) {
  store_first(x, Floats(), to, count);
}

template <class Element>
HWY_INLINE void store_reals(Vector x, Element* to, Index count, const Encoding& /*encoding*/) {
  store_halves(x, to, count);
}

HWY_INLINE void store_reals(Vector x, std::int8_t* to, Index count, const Encoding& encoding) {
  const Int32Vector integers =
      nearest_within(x / splat(encoding.scale), static_cast<float>(encoding.lowest - encoding.zero),
                     static_cast<float>(encoding.highest - encoding.zero));
  store_int8(integers + hn::Set(Integers(), encoding.zero), to, count);
}

template <class Body>
HWY_INLINE void with_elements(DataType type, void* data, const Body& body) {
  if (type == DataType::f32) return body(static_cast<float*>(data));
  if (type == DataType::f16) return body(static_cast<Half*>(data));
  if (type == DataType::bf16) return body(static_cast<BFloat16*>(data));
  body(static_cast<std::int8_t*>(data));
}

}  // namespace

void cast_run(const Encoding from, const Encoding to, const Activation limits, void* source, void* target,
              Index length) {
  with_elements(from.type, source, [&](const auto* input) RIDGE_INLINE_LAMBDA {
    with_elements(to.type, target, [&](auto* output) RIDGE_INLINE_LAMBDA {
      for_run(length, [&](Index i, Index count) RIDGE_INLINE_LAMBDA {
        store_reals(clamp(load_reals(input + i, count, from), limits.a, limits.b), output + i, count, to);
      });
    });
  });
}

Extremes extremes_of_run(const float* values, Index length) {
  constexpr int kChains = 4;
  Vector lows[kChains];
  Vector highs[kChains];
  RIDGE_UNROLL
  for (int c = 0; c < kChains; ++c) lows[c] = highs[c] = splat(0);
  const auto include = [&](int chain, Vector x) RIDGE_INLINE_LAMBDA {
    lows[chain] = hn::Min(x, lows[chain]);
    highs[chain] = hn::Max(x, highs[chain]);
  };
  for (; length >= kChains * kLanes; length -= kChains * kLanes, values += kChains * kLanes) {
    RIDGE_UNROLL
    for (int c = 0; c < kChains; ++c) include(c, Whole().load(values + c * kLanes));
  }
  for_run(length,
          [&](Index i, Index count) RIDGE_INLINE_LAMBDA { include(0, load_first(Floats(), values + i, count)); });
  RIDGE_UNROLL
  for (int c = 1; c < kChains; ++c) {
    include(0, lows[c]);
    include(0, highs[c]);
  }
  return {hn::GetLane(hn::MinOfLanes(Floats(), lows[0])), hn::GetLane(hn::MaxOfLanes(Floats(), highs[0]))};
}

void add_run(const Requantization& rule, const void* first, const void* second, void* target, Index length) {
  const Vector first_multiplier = splat(rule.multipliers[0]);
  const Vector second_multiplier = splat(rule.multipliers[1]);
  const Vector offset = splat(rule.offsets[0]);
  for_run(length, [&, low = rule.low, high = rule.high](Index i, Index count) RIDGE_INLINE_LAMBDA {
    const auto integers = [&](const void* input) RIDGE_INLINE_LAMBDA {
      return hn::ConvertTo(Floats(), load_int8(static_cast<const std::int8_t*>(input) + i, count));
    };
    const Vector sum = integers(first) * first_multiplier + integers(second) * second_multiplier + offset;
    store_int8(nearest_within(sum, low, high), static_cast<std::int8_t*>(target) + i, count);
  });
}

}  // namespace ridge::simd::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace ridge::simd {

HWY_EXPORT(cast_run);
HWY_EXPORT(extremes_of_run);
HWY_EXPORT(add_run);

namespace {

constexpr Activation kNoLimits = {Activation::clamp, -Activation::kUnbounded, Activation::kUnbounded};

}  // namespace

Extremes find_extremes(const float* values, Index count) {
  return HWY_DYNAMIC_DISPATCH(extremes_of_run)(values, count);
}

void quantize(float* values, Index count, const Encoding& encoding, std::int8_t* to) {
  HWY_DYNAMIC_DISPATCH(cast_run)({}, encoding, kNoLimits, values, to, count);
}

namespace quantized {
namespace {

// A kernel that calls body(first input, last input, output, length) on runs: pixels, where any tensor has gaps.
template <class Body>
KernelPtr make_run_kernel(const std::string& name, const Request& request, Layout layout, Body body) {
  const Problem& problem = request.problem;
  KernelTraits traits = strided_traits(name, problem, layout);
  if (problem.input_encoding(0).type == problem.output_encoding().type) traits.in_place = 0;
  const Index channels = layout == Layout::channels_last ? problem.output[1] : 0;
  const Index elements = stored_elements(problem.output, layout);
  const Index input_bytes = problem.input_encoding(0).bytes();
  const Index output_bytes = problem.output_encoding().bytes();
  return make_kernel(traits, [=, &threads = request.threads](const Binding& buffers) {
    const auto has_gaps = [&](const Buffer& buffer) { return buffer.pixel_stride > channels; };
    const bool gaps = channels > 0 && (has_gaps(buffers.output) || std::ranges::any_of(buffers.inputs, has_gaps));
    const auto run = [&](Index start, Index length) {
      const auto at = [&](const Buffer& buffer, Index bytes) {
        return buffer.as<std::byte>() + start * (gaps ? buffer.pixel_stride : 1) * bytes;
      };
      body(at(buffers.inputs.front(), input_bytes), at(buffers.inputs.back(), input_bytes),
           at(buffers.output, output_bytes), length);
    };
    if (!gaps) return threads.for_ranges(elements, 1, [&](Range own) { run(own.begin, own.size()); });
    threads.for_ranges(elements / channels, channels, [&](Range pixels) {
      for (Index pixel = pixels.begin; pixel < pixels.end; ++pixel) run(pixel, channels);
    });
  });
}

}  // namespace

KernelPtr prepare_reencoding(const Request& request) {
  const Problem& problem = request.problem;
  const auto* activation = std::get_if<Activation>(&problem.op);
  const bool clamps = activation != nullptr && activation->kind == Activation::clamp;
  const Activation limits = clamps ? *activation : kNoLimits;
  const Layout layout = activation != nullptr ? convenient_layout(request) : std::get<Convert>(problem.op).from;
  return make_run_kernel("cast", request, layout,
                         [limits, from = problem.input_encoding(0), to = problem.output_encoding()](
                             void* source, void*, void* target, Index length) {
                           HWY_DYNAMIC_DISPATCH(cast_run)(from, to, limits, source, target, length);
                         });
}

KernelPtr prepare_addition(const Request& request) {
  return make_run_kernel(
      "elementwise", request, convenient_layout(request),
      [rule = Requantization(request.problem, {})](void* first, void* second, void* target, Index length) {
        HWY_DYNAMIC_DISPATCH(add_run)(rule, first, second, target, length);
      });
}

}  // namespace quantized
}  // namespace ridge::simd
#endif
