#include "kernels/types/encoding.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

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
  return {DataType::qint8, own.scales[0], static_cast<int>(own.zero_points[0]), static_cast<int>(own.lowest),
          static_cast<int>(own.highest)};
}

int Encoding::step_of(float value) const {
  const float steps =
      std::fmin(std::fmax(value / scale, static_cast<float>(lowest - zero)), static_cast<float>(highest - zero));
  return static_cast<int>(std::nearbyint(steps)) + zero;
}

void Encoding::encode(float value, void* data, Index position) const {
  if (is_quantized()) value = static_cast<float>(step_of(value));
  traits_of(type).from_floats({&value, 1}, static_cast<std::byte*>(data) + position * bytes());
}

float Encoding::decode(const void* data, Index position) const {
  float value = 0;
  traits_of(type).to_floats(static_cast<const std::byte*>(data) + position * bytes(), {&value, 1});
  return is_quantized() ? (value - static_cast<float>(zero)) * scale : value;
}

float Encoding::rounded(float value) const {
  std::uint64_t element = 0;
  encode(value, &element, 0);
  return decode(&element, 0);
}

std::string Encoding::text() const {
  if (!is_quantized()) return std::string(type_name(type));
  return fmt::format("int8(scale={} zero={}{})", scale, zero,
                     highest - lowest < UINT8_MAX ? fmt::format(" {}..{}", lowest, highest) : "");
}

}  // namespace ridge
