#pragma once

#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "kernels/core/kernel.h"
#include "kernels/providers/c/routines.h"

// A kernel of this provider is a list of calls to C routines. It can make them, or list them for 'ridge compile'.
namespace ridge::c {

// The value of a C struct whose members all have 32 bits. They are set in the order in which the struct declares them.
class StructValue {
 public:
  struct Field {
    std::string designator;  // as ".w.down.stride"
    std::variant<std::int32_t, float> value;
  };

  StructValue& set(std::string_view member, Index value);
  StructValue& set_real(std::string_view member, float value);
  StructValue& set(std::string_view member, const StructValue& value);

  const std::vector<Field>& fields() const { return fields_; }

 private:
  std::vector<Field> fields_;
};

StructValue bounds_of(float low, float high);
// The bounds of a clamp, or infinite ones for any other activation.
StructValue bounds_of(const Activation& activation);

// A constant array.
struct Data {
  std::string role;  // such as "weights"
  std::string type;  // of an element: float, int8_t, or the struct of `records`
  std::vector<std::byte> bytes;
  std::vector<StructValue> records;
};

// A tensor, a null pointer, or a constant.
using Argument = std::variant<void*, std::shared_ptr<const Data>>;

Argument make_data(std::string role, const std::vector<float>& values);
Argument make_data(std::string role, const std::vector<std::int8_t>& values);
Argument make_data(std::string role, std::string type, std::vector<StructValue> records);

struct Call {
  Call(std::string_view name, std::vector<Argument> given)
      : routine(&find_routine(name)), arguments(std::move(given)) {}

  const Routine* routine;
  std::vector<Argument> arguments;
};

using Calls = std::vector<Call>;

KernelPtr make_calling_kernel(KernelTraits traits, std::function<Calls(const Binding&)> lay_out);

// The calls that running a bound kernel would make, also through kernels that it wraps.
Calls list_calls(const Kernel& kernel);

}  // namespace ridge::c
