#pragma once

#include <string>
#include <vector>

#include "bench/engines/engine.h"
#include "kernels/core/provider.h"
#include "support/cli/command.h"

namespace ridge {

// In place of an algorithm's name, this has a kernel's row time whichever variant wins the tuner's race.
inline constexpr const char* kTunedAlgorithm = "tuned";

void add_program_cache_option(Command& command, std::string& path);

// --algorithm, --device and --cl-cache, which every program that runs a kernel has.
class ChoiceOptions {
 public:
  // Makes kTunedAlgorithm one of the choices. It comes before `add_to`.
  void offer_tuning() { offers_tuning_ = true; }
  void add_to(Command& command);
  // --records, for a program that runs networks.
  void add_records_to(Command& command);

  // See Choices::most_device_threads.
  void limit_device_threads(Index most) { most_device_threads_ = most; }

  bool names_algorithm() const { return !algorithms_.empty(); }
  const std::string& named_records() const { return records_; }

  // Throws InputError for an algorithm that none of these providers has, or a device that is not among those here.
  void check(const std::vector<const Provider*>& chosen) const;
  // The same for engines, of which only one need know the device, and for tuning records that cannot be read. Prints a
  // note about records from another machine.
  void check(const std::vector<const Engine*>& chosen) const;
  // One for each of the asked algorithms that the provider has, or else one for its default.
  std::vector<Choices> expand(const Provider& provider) const;
  std::vector<Choices> expand(const Engine& engine) const;

 private:
  std::vector<std::string> algorithms() const;
  std::vector<std::string> offered_algorithms(const Provider& provider) const;
  bool offers(const Provider& provider, const std::string& algorithm) const;
  void check_algorithm(const std::string& name, const std::vector<const Provider*>& chosen) const;
  void check_records() const;

  std::vector<std::string> algorithms_;
  std::string device_;
  std::string program_cache_;
  std::string records_;
  Index most_device_threads_ = 0;
  bool offers_tuning_ = false;
};

// What choices add to a benchmark's name, such as "/algorithm:gpu_form/device:1".
std::string name_segments(const Choices& choices);

}  // namespace ridge
