#pragma once

#include "kernels/core/kernel.h"

namespace ridge {

using Factory = std::function<KernelPtr(const Request&)>;

inline constexpr const char* kF32Arithmetic = "f32 arithmetic";

// A Convert that changes only the encoding.
bool is_reencoding(const Problem& problem);
Problem make_reencoding(const Shape& shape, Layout layout, const Encoding& from, const Encoding& to);

// To f16 or bf16. The bias is not rounded.
Parameters with_rounded_weights(Parameters parameters, DataType type);

// Runs a problem of any precision on an f32 kernel from `f32_factory`, between the re-encodings of
// `reencoding_factory`. The f32 copies of its real tensors are in its scratch memory, on the host or on a device. In
// f16 and bf16 the weights are rounded, and the bias and any other constants are not.
KernelPtr prepare_f32_fallback(const Request& request, const Factory& f32_factory, const Factory& reencoding_factory);

}  // namespace ridge
