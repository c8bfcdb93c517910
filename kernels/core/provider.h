#pragma once

#include <functional>
#include <string>
#include <string_view>

#include "kernels/core/kernel.h"
#include "kernels/runtime/choices.h"

namespace ridge {

struct DeviceInfo;
struct Runtime;

// One algorithm, with its settings, that a provider offers for a problem.
struct Variant {
  std::string name;  // for Request::algorithm: an algorithm, then its settings, each after a slash
  double cost;       // the provider's estimate of the time, in multiply-adds at its peak rate
};

// A source of kernels: one row of the table that drives the executor, the tests and the benchmarks.
struct Provider {
  std::string name;
  std::string version;
  // Throws Unsupported with the reason. Empty if this build lacks the provider's library.
  std::function<KernelPtr(const Request&)> factory;
  std::vector<Precision> precisions = {Precision::f32};
  // For a library with threads of its own, which the other providers' kernels in its networks borrow.
  ThreadPool::Factory make_thread_pool = nullptr;
  std::vector<std::string> algorithms;  // those that a user may ask for
  // For the tuner, with the default first. Without any, the provider has a single variant.
  std::function<std::vector<Variant>(const Problem&, const Runtime&)> list_variants;
  std::string fallback = "simd";  // the provider for the layers of a network that this one declines
  // For a provider whose kernels run on a device; both throw Unsupported if there is none. A CPU device is limited to
  // `threads` of its cores. An open device lasts as long as the process.
  std::function<std::vector<DeviceInfo>(Index most_threads)> list_devices;
  std::function<Device&(const Choices&, Index threads)> open_device;
  int weight_bits = 8;             // the bits that an int8 weight may use without saturation
  bool symmetric_weights = false;  // whether it requantises weights to remove their zero points
  int step_tolerance = 1;          // by how many steps an int8 output may differ from reference's
  bool races = true;               // whether it is meant to be quick, and so is among "all" and the tuner's rivals
  bool has_integers = false;       // whether it is offered problems with integer or boolean tensors
  bool widens_f16 = false;         // whether its networks keep f32 tensors in f16 (graphs/execution/widening.h)
  // Whether it keeps a language model's weights in their stored types, and computes only the rows that a run uses.
  bool has_language_kernels = false;
  // Whether it fuses a problem's epilogue, which is longer than a basic one. No other such problem is offered to it.
  std::function<bool(const Problem&)> fuses;

  bool available() const { return factory != nullptr; }
  bool has_device() const { return open_device != nullptr; }
  std::vector<Variant> variants(const Problem& problem, const Runtime& runtime) const;  // at least one
  bool has(Precision precision) const;
  // These throw Unsupported with the reason.
  void require(Precision precision) const;
  void require_algorithm(const std::string& algorithm) const;
  KernelPtr prepare(const Request& request) const;
};

// Those in which tensors can be stored.
inline std::vector<Precision> all_precisions() {
  return {Precision::f32, Precision::f16, Precision::bf16, Precision::int8};
}

}  // namespace ridge
