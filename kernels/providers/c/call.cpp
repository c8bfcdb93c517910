#include "kernels/providers/c/call.h"

#include <fmt/core.h>

#include <bit>

#include "support/error.h"

namespace ridge::c {
namespace {

template <class Element>
std::vector<std::byte> bytes_of(const std::vector<Element>& values) {
  const auto bytes = std::as_bytes(std::span(values));
  return {bytes.begin(), bytes.end()};
}

class CallingKernel : public Kernel {
 public:
  CallingKernel(KernelTraits traits, std::function<Calls(const Binding&)> lay_out) : lay_out_(std::move(lay_out)) {
    traits_ = std::move(traits);
  }

  void run() override {
    for (std::size_t i = 0; i < calls_.size(); ++i) calls_[i].routine->call(pointers_[i].data());
  }

  const Calls& calls() const { return calls_; }

 private:
  void on_bind() override {
    calls_ = lay_out_(binding_);
    pointers_.clear();
    for (const Call& call : calls_) {
      std::vector<void*>& pointers = pointers_.emplace_back();
      for (const Argument& argument : call.arguments) {
        const auto* data = std::get_if<std::shared_ptr<const Data>>(&argument);
        pointers.push_back(data != nullptr ? const_cast<std::byte*>((*data)->bytes.data()) : std::get<void*>(argument));
      }
    }
  }

  std::function<Calls(const Binding&)> lay_out_;
  Calls calls_;
  std::vector<std::vector<void*>> pointers_;
};

}  // namespace

StructValue& StructValue::set(std::string_view member, Index value) {
  if (!std::in_range<std::int32_t>(value)) fail<Unsupported>("a {} of {} is past 32 bits", member, value);
  fields_.push_back({fmt::format(".{}", member), static_cast<std::int32_t>(value)});
  return *this;
}

StructValue& StructValue::set_real(std::string_view member, float value) {
  fields_.push_back({fmt::format(".{}", member), value});
  return *this;
}

StructValue& StructValue::set(std::string_view member, const StructValue& value) {
  for (const Field& field : value.fields_) {
    fields_.push_back({fmt::format(".{}{}", member, field.designator), field.value});
  }
  return *this;
}

StructValue bounds_of(float low, float high) { return StructValue().set_real("low", low).set_real("high", high); }

StructValue bounds_of(const Activation& activation) {
  return activation.kind == Activation::clamp ? bounds_of(activation.a, activation.b)
                                              : bounds_of(-Activation::kUnbounded, Activation::kUnbounded);
}

Argument make_data(std::string role, const std::vector<float>& values) {
  return std::make_shared<const Data>(Data{std::move(role), "float", bytes_of(values)});
}

Argument make_data(std::string role, const std::vector<std::int8_t>& values) {
  return std::make_shared<const Data>(Data{std::move(role), "int8_t", bytes_of(values)});
}

Argument make_data(std::string role, std::string type, std::vector<StructValue> records) {
  std::vector<std::uint32_t> words;
  for (const StructValue& record : records) {
    for (const StructValue::Field& field : record.fields()) {
      words.push_back(std::visit([](auto value) { return std::bit_cast<std::uint32_t>(value); }, field.value));
    }
  }
  return std::make_shared<const Data>(Data{std::move(role), std::move(type), bytes_of(words), std::move(records)});
}

KernelPtr make_calling_kernel(KernelTraits traits, std::function<Calls(const Binding&)> lay_out) {
  return std::make_unique<CallingKernel>(std::move(traits), std::move(lay_out));
}

Calls list_calls(const Kernel& kernel) {
  Calls calls;
  for (const Kernel* part : kernel.parts()) {
    std::ranges::copy(dynamic_cast<const CallingKernel&>(*part).calls(), std::back_inserter(calls));
  }
  return calls;
}

}  // namespace ridge::c
