#pragma once

#include "kernels/core/kernel.h"

namespace ridge {

using Factory = std::function<KernelPtr(const Request&)>;

inline constexpr const char* kF32Arithmetic = "f32 arithmetic";

// A Convert that changes only the encoding.
bool is_cast(const Problem& problem);
Problem make_cast(const Shape& shape, Layout layout, const Encoding& from, const Encoding& to);

// The same with weights that f16 can hold.
Parameters with_half_weights(Parameters parameters);

// Does a problem of any precision with an f32 kernel from `wide`, between casts from `cast`. The f32 copies of its
// tensors are in its scratch memory, on the host or on a device.
KernelPtr prepare_f32_fallback(const Request& request, const Factory& wide, const Factory& cast);

}  // namespace ridge
