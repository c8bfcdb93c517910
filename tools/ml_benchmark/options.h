#pragma once

#include <optional>
#include <string>
#include <vector>

#include "bench/engines/engine.h"
#include "models/locations/fetch.h"

// The command line of the older ml-perf scripts.
namespace ridge::ml_benchmark {

enum class BenchType { monoshot, core_scale, core_thread_scale, batch_scale, shape_scale };

struct Options {
  const Engine* engine;
  std::string network;  // only a name
  std::string bench_type_name;
  BenchType bench_type;
  FetchRequest model;
  Index loops = 8;
  Index threads = 8;
  Index powersave = 0;
  std::vector<Index> batches;
  Shape image_size;  // height and width; empty for the model's own
  std::optional<Index> channels;
  std::optional<double> timeout_seconds;
};

// The flags as they were typed.
class Flags {
 public:
  void add_to(Command& command);
  // Throws InputError with the flag at fault.
  Options parse() const;

 private:
  void parse_meta_data(Options& options, std::string& zoo_model) const;

  std::string framework_;
  std::string network_;
  std::string bench_type_ = "monoshot";
  std::vector<std::string> locations_;
  std::string format_;
  std::string meta_data_;
  std::string batch_size_ = "1:32:2";
  std::string aux_data_;
  std::string timeout_;
  FetchOptions fetching_;
};

// A command-line argument with any password hidden.
std::string without_password(const std::string& argument);

}  // namespace ridge::ml_benchmark
