#include "models/formats/caffe2/arguments.h"

#include <algorithm>

#include "support/error.h"

namespace ridge::caffe2 {
namespace {

// Larger numbers only ever mean "to the end", and sums of these cannot overflow.
Index bounded(Index value) { return std::clamp(value, -2 * kMaxElements, 2 * kMaxElements); }

// These choose how an operator is computed or trained.
bool is_harmless(const std::string& name) {
  static const std::set<std::string> names = {"algo",
                                              "consumed_inputs",
                                              "convolution_transform_strategy",
                                              "cudnn_exhaustive_search",
                                              "cudnn_state",
                                              "deterministic",
                                              "enable_tensor_core",
                                              "engine",
                                              "exhaustive_search",
                                              "float16_compute",
                                              "is_test",
                                              "momentum",
                                              "num_batches",
                                              "ratio",
                                              "seed",
                                              "shared_buffer",
                                              "training_mode",
                                              "use_cudnn",
                                              "use_gpu_engine",
                                              "ws_nbytes_limit"};
  return names.contains(name) || name.starts_with("force_algo");
}

}  // namespace

Arguments::Arguments(const schema::Operator& message) {
  for (const schema::Argument& argument : message.arg()) {
    const auto [first, is_new] = by_name_.emplace(argument.name(), &argument);
    if (!is_new && first->second->SerializeAsString() != argument.SerializeAsString())
      fail("its argument '{}' has two different values", argument.name());
  }
}

const schema::Argument& Arguments::get(const std::string& name) {
  read_.insert(name);
  return has(name) ? *by_name_.at(name) : schema::Argument::default_instance();
}

Index Arguments::integer(const std::string& name, Index otherwise) {
  if (!has(name)) return otherwise;
  if (!get(name).has_i()) fail("its argument '{}' is not an integer", name);
  return bounded(get(name).i());
}

float Arguments::real(const std::string& name, float otherwise) {
  if (!has(name)) return otherwise;
  const schema::Argument& argument = get(name);
  if (!argument.has_f() && !argument.has_i()) fail("its argument '{}' is not a number", name);
  return argument.has_f() ? argument.f() : static_cast<float>(argument.i());
}

Shape Arguments::integers(const std::string& name) {
  const schema::Argument& argument = get(name);
  if (argument.has_i() || argument.has_f() || argument.has_s() || !argument.floats().empty())
    fail("its argument '{}' is not a list of integers", name);
  Shape values(argument.ints_size());
  std::ranges::transform(argument.ints(), values.begin(), bounded);
  return values;
}

std::string Arguments::text(const std::string& name, const std::string& otherwise) {
  if (!has(name)) return otherwise;
  if (!get(name).has_s()) fail("its argument '{}' is not text", name);
  return get(name).s();
}

void Arguments::refuse_unread() const {
  for (const auto& [name, argument] : by_name_) {
    if (!read_.contains(name) && !is_harmless(name)) fail("its argument '{}' is not supported", name);
  }
}

}  // namespace ridge::caffe2
