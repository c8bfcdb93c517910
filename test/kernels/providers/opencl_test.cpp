#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/builder.h"
#include "kernels/core/descriptor.h"
#include "kernels/providers/opencl/arguments.h"
#include "kernels/providers/opencl/devices.h"
#include "kernels/providers/opencl/kernels.h"
#include "kernels/providers/registry.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "models/core/model.h"
#include "models/data/seeded_inputs.h"
#include "models/data/synthetic.h"
#include "support/error.h"
#include "support/text.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

using opencl::Session;

// A provider on the default device, whose reported properties are altered by `change`.
Provider on_altered_device(const std::string& name, const std::function<void(DeviceInfo&)>& change) {
  static auto& sessions = *new std::deque<Session>;
  DeviceInfo info = choose_device(opencl::list_devices(), "");
  change(info);
  Session& session = sessions.emplace_back(info, opencl::program_cache_path(""));
  Provider provider = find_provider(name);
  provider.open_device = [&session](const Choices&, Index) -> Device& { return session; };
  return provider;
}

// Buffers have no guards, so that a simulator sees a read one float past their end. Returns the algorithm.
std::string check_bare(const Provider& provider, const std::string& variant, const Problem& problem, Index gap = 0) {
  SCOPED_TRACE(fmt::format("{} on {}, {}", problem.text(), shape_text(problem.inputs[0]), variant));
  const KernelCase work = seeded_case(problem, true);
  const Runtime runtime(provider, 2, {variant});
  const StandaloneKernel standalone(provider, work, runtime, {.pixel_gap = gap, .in_place = gap == 0, .guards = 0});
  EXPECT_LE(relative_error(standalone.run_guarded().values, reference_output(work).values), kKernelTolerance);
  return standalone.kernel().traits().algorithm;
}

// A batch of two.
Problem described(const char* text, const BasicEpilogue& epilogue = {}) {
  const Problem problem = parse_descriptor(text).with_batch(2);
  return make_problem(problem.op, {problem.inputs[0]}, epilogue.list());
}

void check_gemms(const Provider& provider, const std::string& variant) {
  for (const char* text : {"m1n70k19", "m13n64k5", "m17n9k18", "ic3ih7oc17kh3sh2ph1", "ic2ih4iw9oc32kh3kw3ph1pw1",
                           "g2ic6ih5oc10kh2dh1ph1", "ic5ih3oc48kh1"}) {
    check_bare(provider, variant, described(text, {true, Activation::relu()}));
    check_bare(provider, variant, described(text, {false, {Activation::swish}}), 3);
  }
}

// These run on the default device, and again under Oclgrind.
class SmallCases : public testing::TestWithParam<std::string> {
 protected:
  void check(const Problem& problem) const {
    for (const Index gap : {0, 3}) check_bare(find_provider("opencl"), GetParam(), problem, gap);
  }
};

TEST_P(SmallCases, Gemms) {
  for (const Index lanes : GetParam() == opencl::kCpuVariant ? Shape{4, 8, 16} : Shape{1}) {
    check_gemms(on_altered_device("opencl", [&](DeviceInfo& info) { info.vector_lanes = lanes; }), GetParam());
  }
}

TEST_P(SmallCases, Windows) {
  for (const char* text : {"g19ic19ih6oc19kh3ph1", "g19ic19ih7oc19kh3sh2ph1", "g2ic2ih6oc2kh2dh1ph2"}) {
    check(described(text, {true, {Activation::leaky, 0.1F}}));
    check(described(text));
  }
  for (const char* text : {"max_ic19ih7kh3sh2ph1", "avg_p_ic19ih5kh3ph1", "avg_ic19ih3kh3"}) check(described(text));
  const Shape image = {2, 19, 3, 5};
  check(make_problem(Lrn{5, 2, 0.75F, 1.5F}, {image}));
  check(make_problem(Resize{Resize::linear, {Resize::half_pixel(3, 7), Resize::align_corners(5, 4)}}, {image}));
}

TEST_P(SmallCases, ArithmeticAndMovement) {
  const Shape image = {2, 18, 3, 5};
  check(make_problem(Binary{Binary::prelu}, {image, {1, 18, 1, 1}}, {{PostOp::activate, {Activation::tanh}}}));
  check(make_problem(Binary{Binary::subtract}, {{2, 1, 3, 5}, image}));
  check(make_problem(Activation{Activation::sigmoid}, {image}));
  check(make_problem(Softmax{1}, {{2, 70, 2}}));
  check(make_problem(Softmax{1}, {{3, 37}}));
  check(make_problem(Unary{Unary::gelu}, {image}));
  check(make_problem(Reduce{Reduce::max, {1, 3}}, {image}));
  check(make_problem(Normalize{1}, {image}));
  check(make_problem(MatMul(), {{2, 9, 5}, {2, 5, 19}}));
  check(make_problem(Shuffle{3}, {image}));
  check(make_problem(Concat{1}, {image, {2, 1, 3, 5}}));
  check(make_problem(Slice{3, 4, 3, -2}, {image}));
  check(make_problem(Gather{1}, {image, {5}}));
  check(make_problem(Pad{{0, 1, 1, 0}, {0, 0, 2, 2}, 0.5F}, {image}));
  check(make_problem(Transpose{{3, 1, 0, 2}}, {image}));
}

TEST_P(SmallCases, CLBlast) {
  const std::string algorithm = GetParam() == opencl::kCpuVariant ? "im2col" : "convgemm";
  const Conv lopsided{5, {Slide{3, 2, 1, 0, 1}, Slide{2, 1, 1, 2, 0}}};
  const Provider& provider = find_provider("clblast");
  if (!provider.available()) GTEST_SKIP() << "this build has no CLBlast";
  EXPECT_EQ(check_bare(provider, algorithm,
                       make_problem(lopsided, {{2, 3, 6, 5}}, BasicEpilogue{true, Activation::relu()}.list())),
            algorithm);
  check_bare(provider, GetParam(), described("m5n9k7", {false, {Activation::swish}}));
}

INSTANTIATE_TEST_SUITE_P(OpenCL, SmallCases, testing::Values(opencl::kCpuVariant, opencl::kGpuVariant),
                         [](const auto& test) { return test.param; });

TEST(SmallCase, TheLargestTile) {
  const Provider provider = on_altered_device("opencl", [](DeviceInfo& info) { info.compute_units = 1; });
  const std::string algorithm = check_bare(provider, opencl::kGpuVariant, described("ic2ih10oc70kh3ph1"));
  const DeviceInfo device = choose_device(opencl::list_devices(), "");
  EXPECT_EQ(algorithm == "gpu_form 128x64", device.max_group_items >= 256 && device.local_bytes >= 16384);
}

// Every task copies to the same place, from past the end of the buffer.
TEST(SmallCase, DISABLED_AStrayKernel) {
  Session& session = Session::open({}, 1);
  ASSERT_THAT(session.info().name, HasSubstr("Oclgrind"));
  const auto memory = session.make_constant(std::as_bytes(std::span("7 bytes")));
  const opencl::Nest nest{.depth = 2, .patch_columns = 1, .patch_rows = 1, .counts = {3, 1}, .steps = {{0, 1}}};
  opencl::Launch(session, session.programs().get({"copy"}), 3, *memory, *memory, nest, opencl::Int(0), 0.0F).enqueue();
  session.finish();
}

class Oclgrind : public ProgramTest {
 protected:
  // Runs some of this program's tests under Oclgrind, and returns its log: its exit status says nothing of faults.
  std::string simulate(const std::string& filter, std::vector<std::string> options = {}) const {
    const std::string log = folder_.path("log");
    options.insert(options.begin(), {"/usr/bin/env", "oclgrind", "--data-races", "--uniform-writes", "--log", log});
    options.insert(options.end(), {std::filesystem::read_symlink("/proc/self/exe"), "--gtest_filter=" + filter,
                                   "--gtest_also_run_disabled_tests"});
    const Outcome outcome = run(options);
    EXPECT_EQ(outcome.status, 0) << outcome.out << outcome.err;
    EXPECT_THAT(outcome.out, HasSubstr("[       OK ]"));
    const auto stored = opencl::read_program_cache(folder_.path("cache/cl-compiled-program.bin")).programs;
    EXPECT_THAT(stored.at(0).key.device, HasSubstr("Oclgrind"));
    return read_file(log);
  }
};

TEST_F(Oclgrind, SeesAStrayKernel) {
  const std::string log = simulate("SmallCase.DISABLED_AStrayKernel");
  EXPECT_THAT(log, HasSubstr("Invalid read"));
  EXPECT_THAT(log, HasSubstr("data race"));
}

TEST_F(Oclgrind, FindsNothingInTheCpuVariant) { EXPECT_EQ(simulate("*SmallCases*cpu_form"), ""); }

TEST_F(Oclgrind, FindsNothingInTheGpuVariant) { EXPECT_EQ(simulate("*SmallCases*gpu_form:*TheLargestTile"), ""); }

TEST_F(Oclgrind, FindsNothingOnADeviceWithTightLimits) {
  EXPECT_EQ(simulate("*SmallCases*gpu_form-*CLBlast*", {"--max-wgsize", "24", "--local-mem-size", "200"}), "");
}

TEST(OpenCL, TheDevicesTypePicksTheVariant) {
  for (const auto& [type, variant] : {std::pair{"cpu", "cpu_form"}, {"gpu", "gpu_form"}, {"accelerator", "gpu_form"}}) {
    EXPECT_EQ(opencl::KernelVariant({.type = type}).name(), variant);
  }
  EXPECT_EQ(opencl::KernelVariant({.type = "gpu"}, "cpu_form").name(), "cpu_form");
}

TEST(OpenCL, AKernelThatCannotFillItsWorkGroupGetsASmallerOne) {
  const Provider provider = on_altered_device("opencl", [](DeviceInfo& info) { info.local_bytes = 100; });
  check_bare(provider, opencl::kGpuVariant, make_problem(Softmax{1}, {{3, 37}}));
}

TEST(OpenCL, LongRangesAreFolded) {
  for (const char* variant : {opencl::kCpuVariant, opencl::kGpuVariant}) {
    check_bare(find_provider("opencl"), variant, make_problem(Softmax{1}, {{70'001, 2}}));
  }
}

TEST(OpenCL, WeightsAndTheArenaAreCutToTheLargestBuffer) {
  Builder builder;
  const ValueId x = builder.input("x", {1, 32, 20, 20});  // 51200 bytes, and as much for each layer
  const ValueId y = builder.add(Conv{320, square_window(3, 4, 1), 2}, {x}, {.bias = Constant(Shape{320})});
  builder.output("y", builder.add(Conv{200}, {y}));
  builder.output("z", builder.binary(Binary::multiply, x, builder.add(Conv{32}, {x})));
  Graph graph = builder.finish();
  synthesize_weights(graph);
  const std::vector<Tensor> expected = evaluate(graph, find_provider("reference"), 1, seeded_inputs(graph));

  const Provider small = on_altered_device("opencl", [](DeviceInfo& info) { info.max_buffer_bytes = 90'000; });
  for (const char* variant : {opencl::kCpuVariant, opencl::kGpuVariant}) {
    Executor executor(lower(graph, small, 1, {variant}));
    for (const Step& step : executor.plan().steps) EXPECT_NE(step.kernel->traits().device, nullptr) << step.layer;
    EXPECT_GT(executor.plan().device_arena_bytes, 90'000);
    executor.set_inputs(seeded_inputs(graph));
    executor.run();
    for (const int i : {0, 1}) EXPECT_LT(relative_error(executor.outputs()[i].values, expected[i].values), 1e-4);
  }
  const Provider tiny = on_altered_device("opencl", [](DeviceInfo& info) { info.max_buffer_bytes = 50'000; });
  EXPECT_THAT([&] { lower(graph, tiny, 1); }, testing::ThrowsMessage<Unsupported>(HasSubstr("at most")));
}

TEST(OpenCL, AFailedBuildGivesTheCompilersLog) {
  const auto build = [] { Session::open({}, 1).programs().get({"gemm_cpu"}); };
  EXPECT_THAT(build, testing::ThrowsMessage<std::runtime_error>(
                         testing::AllOf(HasSubstr("gemm_cpu.cl does not build"), HasSubstr("VECTORS"))));
}

TEST(OpenCL, AnotherDriverMissesTheCacheAndLeavesItsEntries) {
  const TemporaryFolder folder;
  DeviceInfo info = choose_device(opencl::list_devices(), "");
  const auto programs_built = [&](Index width) {
    Session session(info, folder.path("programs"));
    const std::unique_ptr<opencl::Memory> memory = session.make_memory(64);
    const opencl::Launch launch(session, session.programs().get({"copy", 1, width}), 0, *memory, *memory,
                                opencl::Nest(), opencl::Int(0), 0.0F);
    return session.program_counts().built;
  };
  EXPECT_EQ(programs_built(4), 1);
  EXPECT_EQ(programs_built(4), 0);
  EXPECT_EQ(programs_built(16), 1);
  for (std::string* part : {&info.driver, &info.name, &info.platform, &info.platform_version}) {
    *part += "+";
    EXPECT_EQ(programs_built(4), 1);
    part->pop_back();
  }
  EXPECT_EQ(programs_built(4) + programs_built(16), 0);
}

}  // namespace
}  // namespace ridge
