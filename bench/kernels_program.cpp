#include <algorithm>
#include <set>

#include "bench/engines/provider_worker.h"
#include "bench/kernel_row.h"
#include "bench/program.h"
#include "bench/programs.h"
#include "bench/sweep.h"
#include "graphs/passes/passes.h"
#include "kernels/descriptor.h"
#include "models/formats/format.h"
#include "models/locations/fetch.h"
#include "support/error.h"
#include "support/machine.h"

namespace ridge {
namespace {

// One or two of each kind of layer that vision networks spend their time in.
constexpr std::array kUsualProblems = {
    "ic3ih224oc64kh7sh2ph3", "ic64ih56oc64kh3ph1",  "ic128ih28oc128kh3ph1",   "ic256ih14oc256kh3ph1",
    "ic256ih56oc256kh3ph1",  "ic512ih7oc512kh3ph1", "ic16ih112oc96kh1",       "ic512ih14oc512kh1",
    "ic1024ih7oc1024kh1",    "g3ic480ih14oc120kh1", "g32ic32ih112oc32kh3ph1", "g512ic512ih14oc512kh3ph1",
    "m256n256k256",          "m1024n1024k1024",     "m49n1024k1024",          "m1n4096k4096",
    "max_ic64ih112kh3sh2",   "avg_ic240ih28kh3sh2", "avg_ic1024ih7kh7",
};

struct Options {
  std::vector<std::string> providers;
  std::vector<std::string> models;
  std::vector<std::string> shapes;
  std::string precisions = "f32";
  std::string threads;
  std::string batches;
  std::string image_size;
  std::string format;
  bool cold = false;
  ChoiceOptions choices;
  FetchOptions fetching;
};

// A descriptor has digits, and no dot or slash before its quoted name.
bool names_file(const std::string& given) {
  const std::string unnamed = given.substr(0, given.find('"'));
  std::error_code ignored;
  return std::filesystem::exists(given, ignored) || unnamed.find_first_of("./") != std::string::npos ||
         unnamed.find_first_of("0123456789") == std::string::npos;
}

void add_shapes(const std::string& given, std::vector<Descriptor>& problems) {
  if (names_file(given)) {
    std::ranges::copy(read_descriptors(given), std::back_inserter(problems));
    return;
  }
  for (const std::string& text : parse_names("--shapes", {given})) problems.push_back(parse_descriptor(text));
}

ModelOptions loading(const Options& options) {
  ModelOptions chosen{.format = options.format};
  if (!options.image_size.empty()) chosen.sizes.image = parse_image_size(options.image_size);
  return chosen;
}

LocalModel fetch_structure(const std::string& source, const Options& options) {
  FetchRequest request = options.fetching.request(source, "", options.format);
  request.needs_weights = false;
  return fetch_model(request);
}

void add_layers(const std::string& source, const Options& options, std::vector<Descriptor>& problems) {
  const ModelOptions sizes = loading(options);
  const LocalModel local = fetch_structure(source, options);
  const Graph graph = remove_dead_layers(local.naming_origin([&] { return load_model(local.source, sizes); }).graph);
  for (const Node& node : graph.nodes) {
    const Problem problem = graph.problem(node);
    if (has_descriptor(problem)) problems.push_back({problem});
  }
}

std::vector<Descriptor> choose_problems(const Options& options) {
  options.fetching.check_model_count(options.models.size());
  std::vector<Descriptor> problems;
  for (const std::string& given : options.shapes) add_shapes(given, problems);
  for (const std::string& source : options.models) add_layers(source, options, problems);
  if (options.shapes.empty() && options.models.empty()) {
    for (const char* text : kUsualProblems) problems.push_back(parse_descriptor(text));
  }
  if (problems.empty()) fail("the model has no convolution, matrix product or pooling");
  return problems;
}

std::vector<Row> make_rows(const Options& options) {
  const auto chosen = choose_rows(providers(), "provider", options.providers);
  const std::vector<Precision> precisions = choose_precisions(options.precisions);
  const std::vector<Index> thread_counts =
      parse_list("--threads", options.threads.empty() ? fmt::format("1,{}", machine().usable_cpus()) : options.threads,
                 kMaxThreads);
  most_device_threads() = std::ranges::max(thread_counts);
  options.choices.check(chosen);
  const std::vector<Index> batches = options.batches.empty() ? Shape{} : parse_list("--batch", options.batches);

  std::vector<Row> rows;
  std::set<std::string> names;
  const auto add_rows = [&](const Problem& problem, const std::string& descriptor, Index batch) {
    for (const Index threads : thread_counts) {
      for (const Provider* provider : chosen) {
        for (const Choices& choices : options.choices.expand(*provider)) {
          const Index cpus = std::min(threads, std::ssize(machine().cpus));
          const Row row = kernel_row({problem, descriptor, batch, provider, threads, choices, cpus, options.cold});
          if (names.insert(row.name()).second) rows.push_back(row);
        }
      }
    }
  };
  for (const Descriptor& descriptor : choose_problems(options)) {
    for (const Index batch : batches.empty() ? Shape{descriptor.batch} : batches) {
      for (const Precision precision : precisions) {
        add_rows(descriptor.with_batch(batch).at(precision), descriptor_text(descriptor.item), batch);
      }
    }
  }
  return rows;
}

std::vector<std::string> pack(const Options& options, Cargo& cargo) {
  choose_problems(options);  // so that a bad one is named here
  std::vector<std::string> arguments;
  for (const std::string& given : options.shapes) {
    arguments.push_back("--shapes=" + (names_file(given) ? cargo.add_file(given) : given));
  }
  for (const std::string& source : options.models) {
    arguments.push_back("--model=" + cargo.add_model(fetch_structure(source, options), loading(options)).source);
  }
  return arguments;
}

}  // namespace

int kernels_main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == kProviderWorkerFlag) return provider_worker_main();
  Options options;
  Command command("ridge-kernels", "Checks and times convolution, GEMM and pooling kernels from each provider.");
  command.option("--provider", "A,B", options.providers,
                 "simd, eigen, xnnpack, onednn, opencl, clblast, acl, c or reference (default: all but the last two)");
  command.option(
      "--shapes", "FILE|DESCRIPTOR", options.shapes,
      "Problems such as ic64ih56oc64kh3ph1, m256n256k256 or max_ic64ih112kh3sh2, or a benchdnn file of them");
  command.option("--model", "MODEL", options.models,
                 "Take the distinct layers of this zoo network, file, URL or user@host:path");
  command.option("--shape", "HxW", options.image_size, "The input size for --model");
  command.option("--format", "F", options.format, format_help());
  command.option("--precision", "P,Q", options.precisions, "f32, f16 or int8");
  command.option("--threads", "LIST", options.threads, "Thread counts (default: 1, and all usable CPUs)");
  command.option("--batch", "LIST", options.batches, "Batch sizes (default: a descriptor's mb, or 1)");
  command.flag("--cold", options.cold, "Keep the weights out of the caches");
  options.choices.add_to(command);
  options.fetching.add_to(command);
  return run_benchmark_program(command, argc, argv,
                               {[&](bool /*only_listed*/) { return make_rows(options); },
                                {"--model", "--shapes", "--sha256"},
                                [&](Cargo& cargo) { return pack(options, cargo); }});
}

}  // namespace ridge
