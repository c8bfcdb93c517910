#include "kernels/providers/c/routines.h"

#include <algorithm>
#include <array>
#include <utility>

#include "support/error.h"

// NOLINTBEGIN(bugprone-suspicious-include): they are static, as in the code that is shipped
#include "kernels/providers/c/src/add_int8.c"
#include "kernels/providers/c/src/binary_f32.c"
#include "kernels/providers/c/src/casts.c"
#include "kernels/providers/c/src/conv_f32.c"
#include "kernels/providers/c/src/conv_int8.c"
#include "kernels/providers/c/src/copy.c"
#include "kernels/providers/c/src/depthwise_f32.c"
#include "kernels/providers/c/src/depthwise_int8.c"
#include "kernels/providers/c/src/lrn_f32.c"
#include "kernels/providers/c/src/matmul_f32.c"
#include "kernels/providers/c/src/normalize_f32.c"
#include "kernels/providers/c/src/pool_f32.c"
#include "kernels/providers/c/src/pool_int8.c"
#include "kernels/providers/c/src/reduce_f32.c"
#include "kernels/providers/c/src/resize_f32.c"
#include "kernels/providers/c/src/softmax_f32.c"
#include "kernels/providers/c/src/unary_f32.c"
// NOLINTEND(bugprone-suspicious-include)

namespace ridge::c {
namespace {

template <class... Pointers>
void call_with(void (*function)(Pointers...), void* const* arguments) {
  [&]<std::size_t... I>(std::index_sequence<I...>) { function(static_cast<Pointers>(arguments[I])...); }
  (std::index_sequence_for<Pointers...>());
}

#define RIDGE_ROUTINE(name, file, code_bytes)                                             \
  Routine {                                                                               \
#name, file, code_bytes, [](void* const* arguments) { call_with(::name, arguments); } \
  }

constexpr std::array kRoutines = {
    RIDGE_ROUTINE(add_int8, "add_int8.c", 208),
    RIDGE_ROUTINE(add_f32, "binary_f32.c", 164),
    RIDGE_ROUTINE(divide_f32, "binary_f32.c", 164),
    RIDGE_ROUTINE(max_f32, "binary_f32.c", 176),
    RIDGE_ROUTINE(min_f32, "binary_f32.c", 176),
    RIDGE_ROUTINE(multiply_f32, "binary_f32.c", 164),
    RIDGE_ROUTINE(prelu_f32, "binary_f32.c", 172),
    RIDGE_ROUTINE(subtract_f32, "binary_f32.c", 164),
    RIDGE_ROUTINE(dequantize, "casts.c", 120),
    RIDGE_ROUTINE(quantize, "casts.c", 168),
    RIDGE_ROUTINE(conv_f32, "conv_f32.c", 1872),
    RIDGE_ROUTINE(conv_int8, "conv_int8.c", 896),
    RIDGE_ROUTINE(copy_f32, "copy.c", 92),
    RIDGE_ROUTINE(copy_int8, "copy.c", 84),
    RIDGE_ROUTINE(lookup_int8, "copy.c", 92),
    RIDGE_ROUTINE(depthwise_f32, "depthwise_f32.c", 800),
    RIDGE_ROUTINE(depthwise_int8, "depthwise_int8.c", 548),
    RIDGE_ROUTINE(lrn_f32, "lrn_f32.c", 220),
    RIDGE_ROUTINE(matmul_f32, "matmul_f32.c", 184),
    RIDGE_ROUTINE(normalize_f32, "normalize_f32.c", 312),
    RIDGE_ROUTINE(pool_f32, "pool_f32.c", 552),
    RIDGE_ROUTINE(pool_int8, "pool_int8.c", 616),
    RIDGE_ROUTINE(reduce_f32, "reduce_f32.c", 220),
    RIDGE_ROUTINE(resize_f32, "resize_f32.c", 352),
    RIDGE_ROUTINE(softmax_f32, "softmax_f32.c", 264),
    RIDGE_ROUTINE(abs_f32, "unary_f32.c", 96),
    RIDGE_ROUTINE(ceil_f32, "unary_f32.c", 100),
    RIDGE_ROUTINE(clamp_f32, "unary_f32.c", 140),
    RIDGE_ROUTINE(cos_f32, "unary_f32.c", 100),
    RIDGE_ROUTINE(elu_f32, "unary_f32.c", 144),
    RIDGE_ROUTINE(erf_f32, "unary_f32.c", 100),
    RIDGE_ROUTINE(exp_f32, "unary_f32.c", 100),
    RIDGE_ROUTINE(floor_f32, "unary_f32.c", 100),
    RIDGE_ROUTINE(gelu_f32, "unary_f32.c", 132),
    RIDGE_ROUTINE(gelu_tanh_f32, "unary_f32.c", 164),
    RIDGE_ROUTINE(hard_sigmoid_f32, "unary_f32.c", 172),
    RIDGE_ROUTINE(hard_swish_f32, "unary_f32.c", 172),
    RIDGE_ROUTINE(leaky_f32, "unary_f32.c", 120),
    RIDGE_ROUTINE(log_f32, "unary_f32.c", 100),
    RIDGE_ROUTINE(mish_f32, "unary_f32.c", 156),
    RIDGE_ROUTINE(power_f32, "unary_f32.c", 116),
    RIDGE_ROUTINE(reciprocal_f32, "unary_f32.c", 108),
    RIDGE_ROUTINE(round_f32, "unary_f32.c", 100),
    RIDGE_ROUTINE(sigmoid_f32, "unary_f32.c", 124),
    RIDGE_ROUTINE(sign_f32, "unary_f32.c", 148),
    RIDGE_ROUTINE(sin_f32, "unary_f32.c", 100),
    RIDGE_ROUTINE(softplus_f32, "unary_f32.c", 148),
    RIDGE_ROUTINE(sqrt_f32, "unary_f32.c", 120),
    RIDGE_ROUTINE(swish_f32, "unary_f32.c", 124),
    RIDGE_ROUTINE(tanh_f32, "unary_f32.c", 100),
};

}  // namespace

const Routine& find_routine(std::string_view name) {
  const auto* routine = std::ranges::find(kRoutines, name, &Routine::name);
  if (routine == kRoutines.end()) fail<std::logic_error>("there is no C routine '{}'", name);
  return *routine;
}

}  // namespace ridge::c
