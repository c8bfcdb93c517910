#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

// OpenCL's C interface with owners and exceptions.
namespace ridge::opencl {

// Throws std::runtime_error, with the action and the status, unless that is CL_SUCCESS.
void check(cl_int status, std::string_view action);

template <auto kRelease>
struct Releaser {
  void operator()(auto* object) const { kRelease(object); }
};

template <class Object, auto kRelease>
using Handle = std::unique_ptr<std::remove_pointer_t<Object>, Releaser<kRelease>>;

using ContextHandle = Handle<cl_context, clReleaseContext>;
using DeviceHandle = Handle<cl_device_id, clReleaseDevice>;
using EventHandle = Handle<cl_event, clReleaseEvent>;
using KernelHandle = Handle<cl_kernel, clReleaseKernel>;
using MemoryHandle = Handle<cl_mem, clReleaseMemObject>;
using ProgramHandle = Handle<cl_program, clReleaseProgram>;
using QueueHandle = Handle<cl_command_queue, clReleaseCommandQueue>;

// Calls one of the clCreate functions, which give their status last.
template <class Create, class... Arguments>
auto create(std::string_view action, Create function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto* object = function(arguments..., &status);
  check(status, action);
  return object;
}

// Calls one of the clGet...Info functions, for a number or a std::string. `subject` ends with the property's name.
template <class Value, class Get, class... Subject>
Value query(Get function, Subject... subject) {
  constexpr std::string_view kAction = "reading a property";
  Value value{};
  if constexpr (std::is_same_v<Value, std::string>) {
    std::size_t size = 0;
    check(function(subject..., 0, nullptr, &size), kAction);
    value.resize(size + 1);
    check(function(subject..., size, value.data(), nullptr), kAction);
    value.resize(value.find('\0'));
  } else {
    check(function(subject..., sizeof(Value), &value, nullptr), kAction);  // NOLINT(bugprone-sizeof-expression)
  }
  return value;
}

}  // namespace ridge::opencl
