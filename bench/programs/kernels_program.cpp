#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "bench/engines/instruction_counter.h"
#include "bench/harness/program.h"
#include "bench/harness/refusals.h"
#include "bench/harness/sweep.h"
#include "bench/kernels/kernel_row.h"
#include "bench/programs/programs.h"
#include "bench/programs/provider_worker.h"
#include "graphs/passes/passes.h"
#include "kernels/core/descriptor.h"
#include "kernels/providers/registry.h"
#include "models/core/input_sizes.h"
#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "models/loading.h"
#include "models/locations/fetch.h"
#include "support/error.h"
#include "support/system/machine.h"
#include "support/text.h"

namespace ridge {
namespace {

// One or two of each kind of layer that networks spend their time in.
constexpr std::array kDefaultProblems = {
    "ic3ih224oc64kh7sh2ph3",
    "ic64ih56oc64kh3ph1",
    "ic128ih28oc128kh3ph1",
    "ic256ih14oc256kh3ph1",
    "ic256ih56oc256kh3ph1",
    "ic512ih7oc512kh3ph1",
    "ic16ih112oc96kh1",
    "ic512ih14oc512kh1",
    "ic1024ih7oc1024kh1",
    "g3ic480ih14oc120kh1",
    "g32ic32ih112oc32kh3ph1",
    "g512ic512ih14oc512kh3ph1",
    "m256n256k256",
    "m1024n1024k1024",
    "m49n1024k1024",
    "m1n4096k4096",
    "max_ic64ih112kh3sh2",
    "avg_ic240ih28kh3sh2",
    "avg_ic1024ih7kh7",
    "deconv_ic128ih28oc64kh2sh2",
    "deconv_ic64ih32oc32kh4sh2ph1",
    "12x128x64:12x64x128t",
    "12x128x128:12x128x64",
    "h3q197k197d64",
    "h12q128k128d64_mask",
    "h8kv2q512k512d64_causal",
    "layer_197x768",
    "rms_128x2048",
    "group_g32ic256ih28",
    "softmax_1536x128",
    "softmax_1x21x128x128_axis1",
};

struct Options {
  std::vector<std::string> providers;
  std::vector<std::string> models;
  std::vector<std::string> shapes;
  std::vector<std::string> labels;  // of the files of shapes and the models, whose paths differ on a remote target
  std::vector<std::string> dims;
  std::vector<std::string> input_shapes;
  std::string precisions = kFilePrecision;
  std::string threads;
  std::string batches;
  std::string image_size;
  std::string format;
  bool cold = false;
  InstructionOption instructions;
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

// A descriptor, a file of them or a model, with its problems or the reason why it has none.
struct Source {
  enum Kind { descriptor, shapes_file, model };

  Kind kind;
  std::string text;
  std::string label;
  std::vector<Descriptor> problems;
  std::exception_ptr refusal;
  Precision precision = Precision::f32;  // that of a model's file
  std::vector<std::string> symbolic_dims;
  std::vector<Precision> stored;  // of each problem of a language model, whose matrices may differ
};

std::vector<Source> choose_sources(const Options& options) {
  options.fetching.check_model_count(options.models.size());
  std::vector<Source> sources;
  std::vector<std::string> files;
  for (const std::string& given : options.shapes) {
    if (is_refusal_argument(given) || names_file(given)) {
      sources.push_back({Source::shapes_file, files.emplace_back(given)});
      continue;
    }
    for (const std::string& text : parse_names("--shapes", {given})) {
      sources.push_back({Source::descriptor, text, safe_name(text)});
    }
  }
  for (const std::string& model : options.models) sources.push_back({Source::model, files.emplace_back(model)});
  if (sources.empty()) {
    for (const char* text : kDefaultProblems) sources.push_back({Source::descriptor, text, text});
  }
  const std::vector<std::string> labels = options.labels.size() == files.size() ? options.labels : model_labels(files);
  auto label = labels.begin();
  for (Source& source : sources) {
    if (source.kind != Source::descriptor) source.label = *label++;
  }
  return sources;
}

// One for each combination of the sizes in --dim.
std::vector<ModelOptions> loadings(const Options& options) {
  ModelOptions shared{.format = options.format};
  if (!options.image_size.empty()) shared.sizes.image = parse_image_size(options.image_size);
  for (const std::string& text : options.input_shapes) {
    const auto [name, shape] = parse_input_shape(text);
    if (!shared.sizes.named.emplace(name, shape).second) fail("--input-shape: '{}' is given twice", name);
  }
  std::vector all = {shared};
  for (const std::string& text : options.dims) {
    const auto [name, sizes] = parse_dim(text);
    if (all[0].sizes.dims.contains(name)) fail("--dim: '{}' is given twice; list its sizes", name);
    check_row_count({all.size(), sizes.size()});
    for (const ModelOptions& earlier : std::exchange(all, {})) {
      for (const Index size : sizes) all.emplace_back(earlier).sizes.dims[name] = size;
    }
  }
  return all;
}

LocalModel fetch_structure(const std::string& source, const Options& options) {
  FetchRequest request = options.fetching.request(source, "", options.format);
  request.needs_weights = false;
  return fetch_model(request);
}

// The layers are those of the model's file, but with its norms and its attention put back together.
void add_layers(Graph graph, std::vector<Descriptor>& problems) {
  for (const auto pass :
       {remove_dead_layers, fold_constants, recognise_norms, recognise_attention, remove_dead_layers}) {
    graph = pass(std::move(graph));
  }
  for (const Node& node : graph.nodes) {
    const Problem problem = graph.problem(node);
    if (has_descriptor(problem)) problems.push_back(descriptor_of(problem));
  }
}

// Each matrix as a GEMM by itself.
void add_matrices(const Graph& graph, Source& source, std::vector<Descriptor>& problems) {
  for (const Node& node : graph.nodes) {
    const auto* projection = operator_of<Projection>(&node);
    for (Index i = 0; projection != nullptr && i < projection->matrices; ++i) {
      const Constant& matrix = graph.values[node.inputs[Projection::matrix_input(i)]].constant.value();
      const Shape& input = graph.shape(node.inputs[0]);
      problems.push_back(descriptor_of(make_problem(Gemm{matrix.shape()[0]}, {{1, input[0], input[1]}})));
      source.stored.push_back(precision_of(matrix.stored_type()));
    }
  }
}

std::vector<Descriptor> read_problems(Source& source, const Options& options) {
  throw_if_refusal(source.text);
  if (source.kind == Source::descriptor) return {parse_descriptor(source.text)};
  if (source.kind == Source::shapes_file) return read_descriptors(source.text);
  const LocalModel local = fetch_structure(source.text, options);
  std::vector<Descriptor> problems;
  for (const ModelOptions& sizes : loadings(options)) {
    Model model = local.naming_origin([&] { return load_model(local.source, sizes); });
    source.precision = ModelFile(model).reproducible_precision(model.precision);
    source.symbolic_dims = keys_of(model.symbolic_dims);
    model.language != nullptr ? add_matrices(model.graph, source, problems)
                              : add_layers(std::move(model.graph), problems);
  }
  if (problems.empty()) fail<Unsupported>("{} has no layer of a family that ridge-kernels times", source.label);
  return problems;
}

// Some model must have each dimension. One that did not load may be that model.
void check_dims_are_known(const InputSizes& sizes, const std::vector<Source>& sources) {
  std::vector<std::string> known;
  for (const Source& source : sources) {
    if (source.refusal) return;
    known.insert(known.end(), source.symbolic_dims.begin(), source.symbolic_dims.end());
  }
  for (const std::string& name : keys_of(sizes.dims)) {
    if (known.empty()) fail("--dim: no model names its dimensions; --input-shape=NAME=AxBxC sizes an input");
    if (std::ranges::count(known, name) == 0) fail_unknown("dimension", name, known);
  }
}

std::vector<Source> read_sources(const Options& options, Refusals& refusals) {
  const InputSizes sizes = loadings(options)[0].sizes;  // a bad --shape is no model's fault
  std::vector<Source> sources = choose_sources(options);
  for (Source& source : sources) {
    source.refusal = refusals.attempt(source.label, [&] { source.problems = read_problems(source, options); });
  }
  check_dims_are_known(sizes, sources);
  return sources;
}

// A distinct problem, or a source that failed to load, in which case `problem` is null.
struct Work {
  const Source* source;
  const Descriptor* problem;
  std::string name;
  Precision precision = Precision::f32;  // in its file
};

std::vector<Work> distinct_work(const std::vector<Source>& sources, bool batch_is_given) {
  std::vector<Work> work;
  std::set<std::tuple<std::string, Index, Precision>> seen;
  for (const Source& source : sources) {
    if (source.refusal) work.push_back({&source, nullptr, source.label});
    for (const Descriptor& problem : source.problems) {
      const std::string name = descriptor_text(problem.item);
      const Precision precision =
          source.stored.empty() ? source.precision : source.stored[&problem - source.problems.data()];
      if (seen.emplace(name, batch_is_given ? 0 : problem.batch, precision).second) {
        work.push_back({&source, &problem, name, precision});
      }
    }
  }
  return work;
}

// The fingerprint covers the problems and not the file, so that a comment in the file may change.
std::vector<Fingerprint> fingerprints_of(const Source& source) {
  if (source.kind == Source::descriptor || source.refusal) return {};
  std::string list;
  for (const Descriptor& problem : source.problems) {
    list += fmt::format("{} {}\n", descriptor_text(problem.item), problem.batch);
  }
  return {shapes_fingerprint(source.label, list)};
}

std::vector<Row> make_rows(const Options& options) {
  const auto chosen = choose_rows(providers(), "provider", options.providers);
  const std::vector<AskedPrecision> precisions = choose_precisions(options.precisions);
  const std::string thread_list = options.instructions.threads(options.threads);
  const std::vector<Index> thread_counts = parse_list(
      "--threads", thread_list.empty() ? fmt::format("1,{}", machine().usable_cpus()) : thread_list, kMaxThreads);
  ChoiceOptions choice_options = options.choices;
  choice_options.limit_device_threads(std::ranges::max(thread_counts));
  choice_options.check(chosen);
  const std::vector<Index> batches = options.batches.empty() ? Shape{} : parse_list("--batch", options.batches);
  std::vector<std::pair<const Provider*, Choices>> contenders;
  for (const Provider* provider : chosen) {
    for (const Choices& choices : choice_options.expand(*provider)) contenders.emplace_back(provider, choices);
  }
  Refusals refusals;
  const std::vector<Source> sources = read_sources(options, refusals);
  const std::vector<Work> all_work = distinct_work(sources, !batches.empty());
  check_row_count({all_work.size(), std::max(batches.size(), std::size_t{1}), precisions.size(), thread_counts.size(),
                   contenders.size()});
  std::map<const Source*, std::vector<Fingerprint>> fingerprints;
  for (const Source& source : sources) fingerprints[&source] = fingerprints_of(source);

  std::vector<Row> rows;
  std::set<std::string> names;
  const auto add_rows = [&](const Work& work, const Problem& problem, Index batch, AskedPrecision asked,
                            const std::exception_ptr& refusal) {
    for (const Index threads : thread_counts) {
      for (const auto& [provider, choices] : contenders) {
        const Index cpus = std::min(threads, std::ssize(machine().cpus));
        const Precision own = work.precision;
        const Precision precision = asked.value_or(provider->has(own) ? own : Precision::f32);
        Row row = kernel_row({problem.at(precision), work.name, batch, provider, threads, choices, cpus, options.cold},
                             options.instructions.is_given);
        if (work.problem == nullptr) row.family = work.source->kind == Source::model ? "model" : "shapes";
        row.fingerprints = fingerprints[work.source];
        if (names.insert(row.name()).second) rows.push_back(refusal ? refused(row, refusal) : row);
      }
    }
  };
  bool any_loaded = false;
  for (const Work& work : all_work) {
    const Descriptor item = work.problem != nullptr ? *work.problem : parse_descriptor(kDefaultProblems[0]);
    for (const Index batch : batches.empty() ? Shape{item.batch} : batches) {
      Problem problem = item.item;  // a refused row takes only its name from this
      const auto resize = [&] { problem = within(work.name, [&] { return item.with_batch(batch); }); };
      const std::exception_ptr refusal =
          work.problem != nullptr ? refusals.attempt(work.source->label, resize) : work.source->refusal;
      any_loaded = any_loaded || !refusal;
      for (const AskedPrecision precision : precisions) add_rows(work, problem, batch, precision, refusal);
    }
  }
  refusals.warn_or_throw(any_loaded);
  return rows;
}

std::string pack_source(const Source& source, const Options& options, Bundle& bundle) {
  if (source.kind == Source::descriptor) return source.text;
  if (source.refusal) return refusal_argument(source.refusal);
  if (source.kind == Source::shapes_file) return bundle.add_file(source.text);
  return bundle.add_model(fetch_structure(source.text, options), loadings(options)[0]).source;
}

std::vector<std::string> pack(const Options& options, Bundle& bundle) {
  Refusals refusals;
  const std::vector<Source> sources = read_sources(options, refusals);
  if (std::ranges::count(sources, nullptr, &Source::refusal) == 0)
    refusals.warn_or_throw(false);  // otherwise the target warns
  std::vector<std::string> arguments;
  for (const Source& source : sources) {
    arguments.push_back((source.kind == Source::model ? "--model=" : "--shapes=") +
                        pack_source(source, options, bundle));
    if (source.kind != Source::descriptor) arguments.push_back("--label=" + source.label);
  }
  return arguments;
}

}  // namespace

int kernels_main(int argc, char** argv) {
  if (argc == 2 && std::string_view(argv[1]) == kProviderWorkerFlag) return provider_worker_main();
  Options options;
  Command command(
      "ridge-kernels",
      "Checks and times kernels from each provider: conv, deconv, pool, gemm, matmul, attention, norm and softmax.");
  command.option("--provider", "A,B", options.providers,
                 "simd, eigen, xnnpack, onednn, opencl, clblast, acl, c or reference (default: all but the last two)");
  command.option(
      "--shapes", "FILE|DESCRIPTOR", options.shapes,
      "Problems such as ic64ih56oc64kh3ph1, deconv_ic64ih32oc32kh4sh2ph1, max_ic64ih112kh3sh2, m256n256k256, "
      "12x128x64:12x64x128, h12q128k128d64_causal, layer_197x768 or softmax_1536x128, or a benchdnn file of them");
  command.option("--model", "MODEL", options.models,
                 "Take the distinct layers of this zoo network, file, URL or user@host:path");
  command.option("--shape", "HxW", options.image_size, "The input size for --model");
  command.option("--dim", "NAME=LIST", options.dims, "The sizes of a symbolic dimension of --model; may be repeated");
  command.option("--input-shape", "NAME=AxBxC", options.input_shapes,
                 "The whole shape of an input of --model; may be repeated");
  command.option("--format", "F", options.format, format_help());
  command.option("--precision", "P,Q", options.precisions, kPrecisionHelp);
  command.option("--threads", "LIST", options.threads, "Thread counts (default: 1, and all usable CPUs)");
  command.option("--batch", "LIST", options.batches, "Batch sizes (default: a descriptor's mb, or 1)");
  command.flag("--cold", options.cold, "Keep the weights out of the caches");
  options.instructions.add_to(command);
  options.choices.offer_tuning();
  options.choices.add_to(command);
  options.fetching.add_to(command);
  command.option("--label", "NAME", options.labels, "");
  command.hide("--label");
  return run_benchmark_program(command, argc, argv,
                               {[&](bool /*only_listed*/) { return make_rows(options); },
                                {"--model", "--shapes", "--sha256"},
                                [&](Bundle& bundle) { return pack(options, bundle); }});
}

}  // namespace ridge
