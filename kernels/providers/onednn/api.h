#pragma once

#include <oneapi/dnnl/dnnl.hpp>
#include <optional>
#include <type_traits>
#include <vector>

#include "support/error.h"

// One spelling for all that oneDNN 2 and 3 spell differently. No other file asks the preprocessor for the version.
namespace ridge::onednn {

using Description = dnnl::memory::desc;
using DnnlType = dnnl::memory::data_type;

inline constexpr bool kIsVersion2 = DNNL_VERSION_MAJOR == 2;
inline constexpr auto kInference = dnnl::prop_kind::forward_inference;

inline const dnnl::engine& cpu_engine() {
  static const dnnl::engine engine(dnnl::engine::kind::cpu, 0);
  return engine;
}

struct Eltwise {
  dnnl::algorithm algorithm;
  float alpha = 0;
  float beta = 0;
};

// Moves on to the first implementation in oneDNN's list that is not risky.
template <class Descriptor, class IsRisky>
Descriptor first_sound(Descriptor descriptor, const IsRisky& is_risky) {
  while (is_risky(descriptor)) {
    if (!descriptor.next_impl()) fail<Unsupported>("this version of oneDNN is unreliable for the problem");
  }
  return descriptor;
}

#if DNNL_VERSION_MAJOR == 2

using Pooling = dnnl::pooling_v2_forward;
inline constexpr std::optional<dnnl::algorithm> kHardSigmoid;
// The argument that repeats, at run time, the scales of set_channel_scales().
inline constexpr std::optional<int> kChannelScalesArgument;

// A primitive descriptor from an operation's arguments.
template <class Primitive, class... Arguments>
typename Primitive::primitive_desc describe_primitive(const dnnl::primitive_attr& attributes,
                                                      const Arguments&... arguments) {
  return {typename Primitive::desc(arguments...), attributes, cpu_engine()};
}

// The same, for the first implementation that is not risky.
template <class Primitive, class IsRisky, class... Arguments>
typename Primitive::primitive_desc describe_sound_primitive(const IsRisky& is_risky,
                                                            const dnnl::primitive_attr& attributes,
                                                            const Arguments&... arguments) {
  const typename Primitive::desc operation(arguments...);  // next_impl() reads it again, through a pointer
  return first_sound(typename Primitive::primitive_desc(operation, attributes, cpu_engine()), is_risky);
}

// These two describe operations whose output is described as their input is.
template <class Primitive, class... Arguments>
typename Primitive::primitive_desc describe_map(const dnnl::primitive_attr& attributes, dnnl::algorithm algorithm,
                                                const Description& data, const Arguments&... arguments) {
  if constexpr (std::is_same_v<Primitive, dnnl::softmax_forward>) {
    return describe_primitive<Primitive>(attributes, kInference, data, arguments...);
  } else {
    return describe_primitive<Primitive>(attributes, kInference, algorithm, data, arguments...);
  }
}

inline dnnl::layer_normalization_forward::primitive_desc describe_layer_norm(const dnnl::primitive_attr& attributes,
                                                                             const Description& data, float epsilon,
                                                                             dnnl::normalization_flags flags) {
  return describe_primitive<dnnl::layer_normalization_forward>(attributes, kInference, data, epsilon, flags);
}

inline dnnl::concat::primitive_desc describe_concat(const dnnl::primitive_attr& attributes, const Description& output,
                                                    int axis, const std::vector<Description>& inputs) {
  return {output, axis, inputs, cpu_engine(), attributes};
}

inline void append_eltwise(dnnl::post_ops& steps, const Eltwise& eltwise) {
  steps.append_eltwise(1, eltwise.algorithm, eltwise.alpha, eltwise.beta);
}

// Multiplies a matmul's result, ahead of the post-ops that are appended to `steps` later.
inline void scale_result(dnnl::primitive_attr& attributes, dnnl::post_ops& /*steps*/, float scale) {
  attributes.set_output_scales(0, {scale});
}

// A scale for the accumulators of each output channel of a convolution.
inline void set_channel_scales(dnnl::primitive_attr& attributes, const std::vector<float>& scales, bool /*grouped*/) {
  attributes.set_output_scales(2, scales);
}

// The bias that adds `offset` to the result of a channel with such a scale.
inline float bias_for(float offset, float scale) { return offset / scale; }

// The source has one zero point, which is given at run time.
inline void expect_source_zero_point(dnnl::primitive_attr& attributes) {
  attributes.set_zero_points(DNNL_ARG_SRC, 0, {DNNL_RUNTIME_S32_VAL});
}

#else  // the same for oneDNN 3

using Pooling = dnnl::pooling_forward;
inline constexpr std::optional<dnnl::algorithm> kHardSigmoid = dnnl::algorithm::eltwise_hardsigmoid;
inline constexpr std::optional<int> kChannelScalesArgument = DNNL_ARG_ATTR_SCALES | DNNL_ARG_WEIGHTS;

template <class Primitive, class... Arguments>
typename Primitive::primitive_desc describe_primitive(const dnnl::primitive_attr& attributes,
                                                      const Arguments&... arguments) {
  return {cpu_engine(), arguments..., attributes};
}

template <class Primitive, class IsRisky, class... Arguments>
typename Primitive::primitive_desc describe_sound_primitive(const IsRisky& is_risky,
                                                            const dnnl::primitive_attr& attributes,
                                                            const Arguments&... arguments) {
  return first_sound(describe_primitive<Primitive>(attributes, arguments...), is_risky);
}

template <class Primitive, class... Arguments>
typename Primitive::primitive_desc describe_map(const dnnl::primitive_attr& attributes, dnnl::algorithm algorithm,
                                                const Description& data, const Arguments&... arguments) {
  return describe_primitive<Primitive>(attributes, kInference, algorithm, data, data, arguments...);
}

inline dnnl::layer_normalization_forward::primitive_desc describe_layer_norm(const dnnl::primitive_attr& attributes,
                                                                             const Description& data, float epsilon,
                                                                             dnnl::normalization_flags flags) {
  return describe_primitive<dnnl::layer_normalization_forward>(attributes, kInference, data, data, epsilon, flags);
}

inline dnnl::concat::primitive_desc describe_concat(const dnnl::primitive_attr& attributes, const Description& output,
                                                    int axis, const std::vector<Description>& inputs) {
  return {cpu_engine(), output, axis, inputs, attributes};
}

inline void append_eltwise(dnnl::post_ops& steps, const Eltwise& eltwise) {
  steps.append_eltwise(eltwise.algorithm, eltwise.alpha, eltwise.beta);
}

inline void scale_result(dnnl::primitive_attr& /*attributes*/, dnnl::post_ops& steps, float scale) {
  append_eltwise(steps, {dnnl::algorithm::eltwise_linear, scale});
}

inline void set_channel_scales(dnnl::primitive_attr& attributes, const std::vector<float>& /*scales*/, bool grouped) {
  attributes.set_scales_mask(DNNL_ARG_WEIGHTS, grouped ? 3 : 1);
}

inline float bias_for(float offset, float /*scale*/) { return offset; }

inline void expect_source_zero_point(dnnl::primitive_attr& attributes) {
  attributes.set_zero_points_mask(DNNL_ARG_SRC, 0);
}

#endif

// RMS norm came in version 3.9, and group norm shortly before it.
#if DNNL_VERSION_MAJOR * 100 + DNNL_VERSION_MINOR >= 309

inline dnnl::normalization_flags rms_norm_flag() { return dnnl::normalization_flags::rms_norm; }

inline dnnl::primitive_desc_base describe_group_norm(const dnnl::primitive_attr& attributes, const Description& data,
                                                     dnnl::memory::dim groups, float epsilon,
                                                     dnnl::normalization_flags flags) {
  return describe_primitive<dnnl::group_normalization_forward>(attributes, kInference, data, data, groups, epsilon,
                                                               flags);
}

#else

inline dnnl::normalization_flags rms_norm_flag() { fail<Unsupported>("this version of oneDNN has no RMS norm"); }

inline dnnl::primitive_desc_base describe_group_norm(const dnnl::primitive_attr& /*attributes*/,
                                                     const Description& /*data*/, dnnl::memory::dim /*groups*/,
                                                     float /*epsilon*/, dnnl::normalization_flags /*flags*/) {
  fail<Unsupported>("this version of oneDNN has no group norm");
}

#endif

}  // namespace ridge::onednn
