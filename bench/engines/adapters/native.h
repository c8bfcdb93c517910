// The C interface between native_adapter.py and an adapter in C++, which includes this once and defines `load`.
// It is C++17, as the oldest of the frameworks' headers are.
#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <string>
#include <vector>

namespace ridge::native {

// What it points to lasts as long as the network.
struct Input {
  const char* name;
  const float* values;
  const std::int64_t* sizes;
  std::int64_t rank;

  std::vector<std::int64_t> shape() const { return {sizes, sizes + rank}; }
};

// As in job.py.
struct Job {
  std::string model;
  std::string weights;
  std::vector<Input> inputs;
  std::vector<std::string> outputs;
  int threads;
};

struct Values {
  const float* first;
  std::int64_t count;
};

// An exception from any of these is reported as the framework refusing the model.
class Network {
 public:
  virtual ~Network() = default;
  virtual const char* settings() const = 0;
  // For a network that needs its own copy of the job's inputs: once it is loaded, and whenever their values change.
  virtual void read_inputs() {}
  virtual void run() = 0;
  virtual Values output(std::size_t index) = 0;
};

std::unique_ptr<Network> load(const Job& job);

inline std::unique_ptr<Network> loaded;

// Returns null on success, and otherwise the error message.
template <class Action>
const char* attempt(Action action) {
  static std::string reason;
  try {
    action();
    return nullptr;
  } catch (const std::exception& error) {
    reason = error.what();
    return reason.c_str();
  }
}

// NOLINTBEGIN(misc-definitions-in-headers)
extern "C" const char* ridge_load(const char* model, const char* weights, const Input* inputs, int input_count,
                                  const char* const* outputs, int output_count, int threads) {
  return attempt([&] {
    loaded = load({model, weights, {inputs, inputs + input_count}, {outputs, outputs + output_count}, threads});
    loaded->read_inputs();
  });
}

extern "C" const char* ridge_settings() { return loaded->settings(); }

extern "C" const char* ridge_read_inputs() {
  return attempt([] { loaded->read_inputs(); });
}

extern "C" const char* ridge_run() {
  return attempt([] { loaded->run(); });
}

extern "C" const char* ridge_output(int index, Values* values) {
  return attempt([&] { *values = loaded->output(index); });
}
// NOLINTEND(misc-definitions-in-headers)

}  // namespace ridge::native
