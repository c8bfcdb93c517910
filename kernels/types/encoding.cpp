#include "kernels/types/encoding.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "support/numeric/elements.h"

namespace ridge {
namespace {

Quantization shifted(Quantization quantization, Index distance) {
  for (Index& zero : quantization.zero_points) zero += distance;
  quantization.lowest += distance;
  quantization.highest += distance;
  return quantization;
}

}  // namespace

bool Quantization::fits_a_byte() const {
  const Quantization own = as_signed();
  return own.lowest >= INT8_MIN && own.highest <= INT8_MAX &&
         std::ranges::all_of(zero_points, [&](Index zero) { return zero >= lowest && zero <= highest; }) &&
         std::ranges::all_of(scales, [](float one) { return std::isnormal(one) && one > 0; });
}

Quantization Quantization::as_signed() const { return shifted(*this, highest > INT8_MAX ? INT8_MIN : 0); }

Quantization Quantization::as_unsigned() const { return shifted(as_signed(), -INT8_MIN); }

Encoding Encoding::of(const Quantization& quantization) {
  const Quantization own = quantization.as_signed();
  return {Precision::int8, own.scales[0], static_cast<int>(own.zero_points[0]), static_cast<int>(own.lowest),
          static_cast<int>(own.highest)};
}

int Encoding::step_of(float value) const {
  const float steps =
      std::fmin(std::fmax(value / scale, static_cast<float>(lowest - zero)), static_cast<float>(highest - zero));
  return static_cast<int>(std::nearbyint(steps)) + zero;
}

void Encoding::encode(float value, void* data, Index position) const {
  switch (precision) {
    case Precision::f32: static_cast<float*>(data)[position] = value; break;
    case Precision::f16: static_cast<Half*>(data)[position] = Half::nearest(value); break;
    case Precision::int8: static_cast<std::int8_t*>(data)[position] = static_cast<std::int8_t>(step_of(value)); break;
  }
}

float Encoding::decode(const void* data, Index position) const {
  switch (precision) {
    case Precision::f32: break;
    case Precision::f16: return static_cast<float>(static_cast<const Half*>(data)[position]);
    case Precision::int8: return static_cast<float>(static_cast<const std::int8_t*>(data)[position] - zero) * scale;
  }
  return static_cast<const float*>(data)[position];
}

float Encoding::rounded(float value) const {
  if (precision == Precision::int8) return static_cast<float>(step_of(value) - zero) * scale;
  return precision == Precision::f16 ? static_cast<float>(Half::nearest(value)) : value;
}

std::string Encoding::text() const {
  if (precision != Precision::int8) return std::string(precision_name(precision));
  return fmt::format("int8(scale={} zero={}{})", scale, zero,
                     highest - lowest < UINT8_MAX ? fmt::format(" {}..{}", lowest, highest) : "");
}

}  // namespace ridge
