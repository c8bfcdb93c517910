#pragma once

#include "bench/engines/engine.h"
#include "bench/worker/protocol.h"
#include "bench/worker/worker.h"

namespace ridge {

// How a worker is started.
struct Launch {
  const Engine* engine;
  std::vector<int> cpus;
  double time_limit;                  // for each of its answers, in seconds
  protocol::Load request;             // Session fills in the engine and the inputs
  std::vector<std::string> launcher;  // the words before the worker's command, if any
};

// Long enough for plain loops on a slow board, and for a compiler where the engine has one.
double default_time_limit(const Engine& engine, const Choices& choices, Index macs, Index weights);

// A worker process, with typed requests and replies. What a framework prints is held back unless it fails.
class WorkerClient {
 public:
  explicit WorkerClient(const Launch& launch);

  pid_t process() const { return worker_.process(); }

  template <class Request>
  void send(const Request& request) const {
    worker_.send(protocol::encode_request(request));
  }

  template <class Request>
  typename Request::Reply receive() {
    try {
      return protocol::decode_reply<Request>(worker_.receive(time_limit_));
    } catch (const std::runtime_error&) {
      rethrow_with_printed();
    }
  }

  template <class Request>
  typename Request::Reply ask(const Request& request) {
    send(request);
    return receive<Request>();
  }

  // Passes on the last lines that a framework printed.
  void show_printed() const;

 private:
  std::vector<std::string> last_printed_lines() const;
  [[noreturn]] void rethrow_with_printed() const;

  std::string engine_;
  MemoryFile printed_;
  Worker worker_;
  double time_limit_;
};

// A worker that has loaded a network and run it once. If the request has tuning trials, those come first.
class Session : public WorkerClient {
 public:
  // Throws Unsupported if the engine refuses, and std::runtime_error if it fails.
  Session(const Launch& launch, const std::vector<Tensor>& inputs, std::size_t output_count);

  // Runs it once more, for new `outputs`, and returns the seconds that took. Any `inputs` replace those that it has.
  double run(const std::vector<Tensor>& inputs = {});

  protocol::Load::Reply loaded{};
  double first_seconds = 0;
  std::vector<Tensor> outputs;
};

}  // namespace ridge
