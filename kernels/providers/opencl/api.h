#pragma once

#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>
#include <string_view>

// Khronos's C++ bindings. Their exceptions name only a C function, so they stay off and every status goes to `check`.
// Copying one of their objects retains it in the driver, so code that runs for each launch takes them by reference.
namespace ridge::opencl {

// Throws std::runtime_error, with the action and the status, unless that is CL_SUCCESS.
void check(cl_int status, std::string_view action);

// The action of every query.
inline constexpr std::string_view kReadingProperty = "reading a property";

// object.getInfo<kName>(), with its status checked.
template <cl_uint kName, class Object>
auto checked_info(const Object& object) {
  cl_int status = CL_SUCCESS;
  auto value = object.template getInfo<kName>(&status);
  check(status, kReadingProperty);
  return value;
}

}  // namespace ridge::opencl
