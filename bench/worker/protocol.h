#pragma once

#include <array>
#include <map>
#include <string>
#include <vector>

#include "bench/worker/passage.h"
#include "support/numeric/tensor.h"

// What the harness and a worker say to each other: one JSON object a line, with these fields. A request also has
// "command". A reply is either the one below, which may leave out what is zero, or has "unsupported" or "error" with
// the reason.
namespace ridge::protocol {

// An input of a model's file, in the file's layout.
struct Input {
  std::string name;
  std::string type;  // "f32" for any real numbers, Ridge's name for an integral type, or the framework's for another
  Shape shape;       // 0 for a size that the file leaves open
  std::vector<std::string> dim_names;  // for each axis, or none if the framework drops them
};

// Asks a framework for the ports of a file that Ridge does not read.
struct Describe {
  static constexpr const char* kCommand = "describe";
  std::string engine;
  std::string model;
  std::string weights;

  struct Reply {
    std::vector<Input> inputs;
    std::vector<std::string> outputs;
  };
};

// The device on which a framework has loaded a network.
struct UsedDevice {
  std::string api;  // "cuda" or "vulkan"
  std::string name;
  std::string type;  // "gpu" or "cpu"
  std::string driver;
};

struct Load {
  static constexpr const char* kCommand = "load";
  std::string engine;
  std::string model;
  std::string weights;  // empty for those beside the model
  std::string precision;
  Shape image_size;  // empty for the model's own
  Index batch;
  Index threads;
  std::vector<std::string> inputs;  // .npy files, of f32 or of an integral type
  std::string algorithm;            // these three are empty for the default
  std::string device;
  std::string program_cache;                 // for a framework, a folder
  std::string format;                        // empty to tell it from the file
  std::vector<std::string> tensors;          // empty for the model's own outputs
  std::vector<std::string> input_names;      // for a framework, which is also told its tensors
  std::string records;                       // the file of tuning records to follow, if any
  std::string without;                       // disabled optimisations, joined by '+'
  std::vector<std::array<float, 2>> ranges;  // calibration, by value, for int8 if the model has no scales of its own
  std::map<std::string, Index> dims;         // these three are those of InputSizes
  std::map<std::string, Shape> named_shapes;
  std::vector<Shape> shapes_in_order;
  bool accurate = false;    // for a framework that has such a mode
  Index tuning_trials = 0;  // for a framework's own tuner; 0 leaves it untuned
  std::string tuning_file;  // where that keeps its trials
  Passage passage;          // what a run of a language model is. See passage_inputs for its inputs

  struct Reply {
    double seconds;
    Index arena_bytes;
    Index idle_resident_bytes;  // before it loaded
    std::string algorithms;     // or a framework's settings
    Index compute_units;        // these three are 0 without a device
    Index programs_built;
    Index programs_cached;
    Index cache_bytes;  // of the keys and values of a language model
    UsedDevice device;  // for a framework that was asked for one
  };
};

// One round of a framework's own tuner, for the network that it will be asked to load.
struct Tune {
  static constexpr const char* kCommand = "tune";
  Load network;

  struct Reply {
    bool finished;  // if so, nothing was left to measure
    Index trials;   // of the budget, spent before this round
  };
};

// One run, whose outputs are checked.
struct RunOnce {
  static constexpr const char* kCommand = "run";
  // .npy files to write, with real numbers as f32 and the rest in their own type. That of an empty tensor stays empty.
  std::vector<std::string> outputs;
  std::vector<std::string> inputs;  // as in Load, for this run and the later ones; none to keep those it has

  struct Reply {
    double seconds;
  };
};

// Runs of a network or a kernel whose instructions are counted. The worker calls getsid before and after them, which
// nothing else does, so that Valgrind can tell where they are.
struct Repeat {
  static constexpr const char* kCommand = "repeat";
  Index runs;

  struct Reply {
    Index runs;
  };
};

// Warm-up runs. They are timed only by layer, to find the share of fallback kernels.
struct WarmUp {
  static constexpr const char* kCommand = "warm_up";
  Index runs;

  struct Reply {
    double fallback_share;  // of the time, in kernels that are not the engine's own
  };
};

struct Time {
  static constexpr const char* kCommand = "time";
  Index runs;
  // Unless `period` is 0, run i is due at start + i * period on the monotonic clock, and is timed from then.
  double start;
  double period;

  struct Reply {
    std::vector<double> seconds;
    double cpu_seconds;
    Index peak_resident_bytes;
    double kernel_seconds;  // of all the runs, by a device's own clock
  };
};

// A step of a plan, or one of a framework's own layers, which has only the first four fields.
struct Layer {
  std::string name;
  std::string kind;
  std::string provider;
  std::string algorithm;
  std::string problem;
  std::vector<std::string> fused;
  Index macs = 0;
  Index operations = 0;  // these three are those of kernels/core/work.h
  Index tensor_bytes = 0;
  Index weight_bytes = 0;
  std::map<std::string, Index> transcendentals;  // see bench/hardware/transcendentals.h
};

// Runs that are timed as a whole, alternating with as many that are timed by layer.
struct Profile {
  static constexpr const char* kCommand = "profile";
  Index runs;

  struct Reply {
    std::vector<double> seconds;
    std::vector<Layer> layers;                       // empty if the framework offers no times
    std::vector<std::vector<double>> layer_seconds;  // by run
  };
};

// In the place of a network: one kernel, which the worker checks itself.
struct LoadKernel {
  static constexpr const char* kCommand = "load_kernel";
  std::string provider;
  std::string descriptor;
  Index batch;
  std::string precision;
  Index threads;
  Index cpus;
  bool cold;
  std::string algorithm;
  std::string device;
  std::string program_cache;
  Index device_threads;
  std::string expected;  // these two are .npy files; the second is empty for f32
  std::string expected_in_f32;

  struct Reply {
    std::string algorithm;
    double max_error;
    Index operations;  // these two are those really executed
    Index bytes;
    Index compute_units;
    double precision_error;
  };
};

struct TimeKernel {
  static constexpr const char* kCommand = "time_kernel";
  Index runs;

  struct Reply {
    double seconds;  // these three are of all the runs
    double cpu_seconds;
    double kernel_seconds;
    std::vector<double> round_seconds;  // the mean run of each round that they were timed in
  };
};

// The harness's side. `decode_reply` throws Unsupported or std::runtime_error for a reply that is one.
template <class Request>
std::string encode_request(const Request& request);
template <class Request>
typename Request::Reply decode_reply(const std::string& line);

// The side of Ridge's own worker, which describes and tunes nothing.
class Server {
 public:
  virtual ~Server() = default;
  virtual Load::Reply serve(const Load& request) = 0;
  virtual RunOnce::Reply serve(const RunOnce& request) = 0;
  virtual Repeat::Reply serve(const Repeat& request) = 0;
  virtual WarmUp::Reply serve(const WarmUp& request) = 0;
  virtual Time::Reply serve(const Time& request) = 0;
  virtual Profile::Reply serve(const Profile& request) = 0;
  virtual LoadKernel::Reply serve(const LoadKernel& request) = 0;
  virtual TimeKernel::Reply serve(const TimeKernel& request) = 0;
};

// The reply to one request. Exceptions become replies too.
std::string answer(Server& server, const std::string& line);

}  // namespace ridge::protocol
