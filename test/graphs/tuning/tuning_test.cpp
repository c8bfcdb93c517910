#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/execution/tuning_records.h"
#include "graphs/passes/optimize.h"
#include "graphs/tuning/cost_model.h"
#include "graphs/tuning/tuner.h"
#include "kernels/core/descriptor.h"
#include "kernels/providers/registry.h"
#include "kernels/validation/standalone_kernel.h"
#include "models/core/model.h"
#include "models/data/seeded_inputs.h"
#include "models/loading.h"
#include "support/error.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

constexpr Layout kLast = Layout::channels_last;

// As the first release wrote it. Every later one must read it.
constexpr const char* kVersion1 = R"({"ridge_tuning_version": 1, "records": [
{"machine":"Some CPU; AVX2; L2 512 KiB; L3 32768 KiB","problem":"conv/f32/ic8ih8oc8kh3ph1/batch:1/relu","threads":2,"input_conversion":1e-06,"output_conversion":2e-06,"timings":[{"provider":"simd","variant":"winograd4/half","seconds":3e-06,"input":"channels_last","output":"channels_last"},{"provider":"onednn","variant":"","seconds":4e-06,"input":"planar","output":"blocked8"}]}
]}
)";

TEST(Records, OfVersion1AreReadAndWrittenAlike) {
  const TemporaryFolder folder;
  const Records records = read_records(folder.write("old.json", kVersion1));
  const Record& record =
      records.at({"Some CPU; AVX2; L2 512 KiB; L3 32768 KiB", "conv/f32/ic8ih8oc8kh3ph1/batch:1/relu", 2});
  EXPECT_EQ(record.timings.at(0).variant, "winograd4/half");
  EXPECT_EQ(record.timings.at(1).output, Layout::blocked8);
  add_records(folder.path("new/new.json"), records);
  EXPECT_EQ(read_file(folder.path("new/new.json")), kVersion1);

  const Runtime runtime(find_provider("simd"), 2);
  const Problem problem =
      make_problem(Conv{8, square_window(3, 1, 1)}, {{1, 8, 8, 8}}, {{PostOp::activate, Activation::relu()}});
  EXPECT_EQ(RecordKey::of(problem, runtime).problem, records.begin()->first.problem);
}

TEST(Records, SurviveAnEditorAndKeepTheirNeighbours) {
  const TemporaryFolder folder;
  std::string edited = "\xEF\xBB\xBF";
  for (const char letter : std::string_view(kVersion1)) edited += letter == '\n' ? "\r\n\r\n" : std::string(1, letter);
  const std::string path = folder.write("records.json", edited);
  add_records(path, {{{"this", "problem"}, {.input_conversion = 1}}});
  add_records(path, {{{"this", "problem"}, {.input_conversion = 2}}});
  const Records records = read_records(path);
  EXPECT_EQ(records.size(), 2);
  EXPECT_EQ(records.at({"this", "problem"}).input_conversion, 2);
}

TEST(Records, ThatCannotBeReadAreNamedAndNeverOverwritten) {
  const TemporaryFolder folder;
  const std::string whole = kVersion1;
  for (const auto& [text, cause] : std::vector<std::pair<std::string, std::string>>{
           {whole.substr(0, 200), "not a file of tuning records"},
           {R"({"benchmarks": []})", "not a file of tuning records"},
           {R"({"ridge_tuning_version": 1, "records": [{"machine": 3}]})", "not a file of tuning records"},
           {R"({"ridge_tuning_version": 2})", "its version is 2"},
           {std::string(100000, '['), "nested"}}) {
    const std::string path = folder.write("bad.json", text);
    EXPECT_THAT(input_error([&] { add_records(path, {}); }), AllOf(HasSubstr("bad.json"), HasSubstr(cause)));
    EXPECT_EQ(read_file(path), text);
  }
}

TEST(Records, CountTheConversionsAroundALayer) {
  const Layout blocked = Layout::blocked8;
  Record record{
      {{"simd", "rule", 10, kLast, kLast}, {"reference", "blocked", 7, blocked, blocked}, {"gone", "", 1}}, 2, 2};
  EXPECT_EQ(record.quickest({kLast})->variant, "rule");
  EXPECT_EQ(record.quickest({blocked})->variant, "blocked");
  EXPECT_EQ(record.quickest({Layout::channels_first, kLast})->variant, "rule");
  record.timings[1].seconds = 5;
  EXPECT_EQ(record.quickest({kLast})->variant, "blocked");
}

// Whatever mixture of providers and layouts the records ask for, the answer stays the same.
TEST(Records, ChooseEachLayersKernel) {
  const Graph graph = load_model("resnet18", {.sizes = {.image = {{64, 64}}}}).graph;
  const Graph optimized = optimize(graph);
  const Provider& simd = find_provider("simd");
  std::vector<Timing> choices = {{"simd", "winograd2/half"}, {"simd", "a variant of a later release"}};
  for (const std::string& name : available_providers()) {
    if (!find_provider(name).has_device()) choices.push_back({name});
  }
  const Runtime runtime(simd, 1);
  Records records;
  for (const Node& node : optimized.nodes) {
    if (!std::holds_alternative<Conv>(node.op)) continue;
    records.insert({RecordKey::of(optimized.problem(node), runtime), {{choices[records.size() % choices.size()]}}});
  }
  const TemporaryFolder folder;
  const Choices following{.records = folder.path("records.json")};
  add_records(following.records, records);

  Index tuned = 0;
  for (const Step& step : lower(optimized, simd, 1, following).steps) {
    if (!step.tuned) continue;
    ++tuned;
    EXPECT_EQ(step.provider->name, records.at(RecordKey::of(step.problem, runtime)).timings[0].provider);
  }
  EXPECT_GE(tuned, 20);
  EXPECT_FALSE(std::ranges::any_of(lower(optimized, simd, 2, following).steps, &Step::tuned));
  const std::vector<Tensor> inputs = seeded_inputs(graph);
  EXPECT_LT(relative_error(evaluate(optimized, simd, 1, inputs, following)[0].values,
                           evaluate(graph, find_provider("reference"), 2, inputs)[0].values),
            1e-4);
}

TEST(Tuner, LeavesAttentionNormsAndSoftmaxAlone) {
  const Graph graph = optimize(load_model("deit_tiny", {.sizes = {.image = {{32, 32}}}}).graph);
  const std::vector<TunedLayer> layers = tune(graph, {.provider = &find_provider("simd"), .threads = 1});
  EXPECT_GE(layers.size(), 4U);
  for (const TunedLayer& layer : layers) EXPECT_THAT(layer.key.problem, testing::ContainsRegex("^(conv|gemm)/"));
}

TEST(Tuner, GivesAKernelOnlyAVariantThatRunsAndIsRight) {
  const KernelCase work = seeded_case(parse_descriptor("ic8ih8oc8kh1").item, true);
  Provider provider = find_provider("simd");
  provider.list_variants = [](const Problem&, const Runtime&) {
    return std::vector<Variant>{{"declines", 1}, {"wrong", 1}, {"right", 2}};
  };
  const Parameters without_bias{.weights = work.parameters.weights};
  provider.factory = [&](const Request& request) {
    if (request.algorithm == "declines") fail<Unsupported>("not this one");
    const Parameters& parameters = request.algorithm == "wrong" ? without_bias : request.parameters;
    return find_provider("simd").factory({request.problem, parameters, request.threads, request.arriving});
  };
  const KernelTuningJob job{.provider = &provider, .threads = 1, .arriving = kLast};
  Tensor expected = reference_output(work);
  EXPECT_EQ(tune_kernel(job, work, expected), "right");
  std::ranges::fill(expected.values, 9);
  EXPECT_EQ(tune_kernel(job, work, expected), "");
}

TEST(CostModel, LearnsWhichCandidatesKeepLosing) {
  const Provider& simd = find_provider("simd");
  const Problem problem = parse_descriptor("ic8ih8oc8kh1").item;
  const KernelCandidate baseline{&simd, {"rule", 100}};
  const KernelCandidate slow{&simd, {"slow", 100}};
  const KernelCandidate quick{&simd, {"quick", 120}};
  CostModel model;
  EXPECT_LT(model.optimistic_ratio(problem, slow, baseline), model.optimistic_ratio(problem, quick, baseline));
  EXPECT_LT(model.optimistic_ratio(problem, quick, baseline), 1);
  model.learn(problem, slow, baseline, 1.5);
  model.learn(problem, quick, baseline, 0.9);
  EXPECT_GT(model.optimistic_ratio(problem, slow, baseline), 1);
  EXPECT_LT(model.optimistic_ratio(problem, quick, baseline), 0.9);
  EXPECT_LT(model.optimistic_ratio(parse_descriptor("ic8ih8oc8kh3").item, slow, baseline), 1);
}

}  // namespace
}  // namespace ridge
