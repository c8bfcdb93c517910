// A benchmark program with providers of its own, each simd with one fault. "--kernels" first makes it ridge-kernels.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>

#include "bench/programs/programs.h"
#include "kernels/core/provider.h"
#include "kernels/providers/registry.h"

namespace {

using namespace ridge;

// After each run of a GEMM, the fault gets the output and the number of runs so far.
using Fault = void (*)(std::span<float> output, Index runs);

void add_faulty(const std::string& name, Fault fault) {
  add_provider({name, "0", [fault](const Request& request) {
                  if (!std::holds_alternative<Gemm>(request.problem.op)) decline_operator(request.problem);
                  const std::shared_ptr<Kernel> sound = find_provider("simd").prepare(request);
                  const Index count = element_count(request.problem.output);
                  return make_kernel(sound->traits(), [=, runs = Index{0}](const Binding& buffers) mutable {
                    if (runs == 0) sound->bind(buffers);
                    sound->run();
                    fault(std::span(buffers.output.floats(), count), ++runs);
                  });
                }});
}

}  // namespace

int main(int argc, char** argv) {
  add_faulty("wrong_last", [](std::span<float> output, Index) { output.back() += 0.1F; });
  // A softmax would hide this one.
  add_faulty("shifted", [](std::span<float> output, Index) {
    for (float& value : output) value += 1;
  });
  add_faulty("crashing", [](std::span<float>, Index) { std::raise(SIGABRT); });
  // In every process but the first, which makes the folder that this variable names.
  add_faulty("crashing_later", [](std::span<float>, Index runs) {
    if (runs == 1 && !std::filesystem::create_directory(std::getenv("FIRST_PROCESS_MARK"))) std::raise(SIGABRT);
  });
  add_faulty("telling", [](std::span<float>, Index runs) {
    if (runs == 1) std::fprintf(stderr, "process:%d\n", getpid());
  });
  add_faulty("hanging", [](std::span<float>, Index) { pause(); });
  add_faulty("sleeping", [](std::span<float>, Index) { usleep(2000); });
  if (argc > 1 && std::string_view(argv[1]) == "--kernels") return kernels_main(argc - 1, argv + 1);
  return networks_main(argc, argv);
}
