#include <algorithm>
#include <cmath>
#include <limits>

#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/ir/builder.h"
#include "graphs/precision/precision.h"
#include "kernels/core/descriptor.h"
#include "kernels/core/integer.h"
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
#include "support/system/cpu_features.h"
#include "support/text.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

using opencl::Session;

// A provider on the default device, whose reported properties are altered by `change`.
Provider on_altered_device(const std::string& name, const std::function<void(DeviceInfo&)>& change,
                           const std::optional<opencl::Features>& features = {}) {
  static auto& sessions = *new std::deque<Session>;
  DeviceInfo info = choose_device(opencl::list_devices(), "");
  change(info);
  Session& session = sessions.emplace_back(info, opencl::program_cache_path(""), features);
  Provider provider = find_provider(name);
  provider.open_device = [&session](const Choices&, Index) -> Device& { return session; };
  return provider;
}

Provider with_features(const opencl::Features& features) {
  return on_altered_device(
      "opencl", [](DeviceInfo& /*info*/) {}, features);
}

// Buffers have no guards, so that a simulator sees a read one float past their end. Returns the label.
std::string check_bare(const Provider& provider, const std::string& variant, const KernelCase& work, Index gap = 0) {
  const Problem& problem = work.problem;
  SCOPED_TRACE(fmt::format("{} on {}, {}", problem.text(), shape_text(problem.inputs[0]), variant));
  const Runtime runtime(provider, 2, {variant});
  const StandaloneKernel standalone(provider, work, runtime, {.pixel_gap = gap, .in_place = gap == 0, .guards = 0});
  const std::vector<Tensor> expected = reference_outputs(work);
  const KernelTraits& traits = standalone.kernel().traits();
  if (const Encoding stored = problem.output_encoding(); stored.is_quantized()) {
    EXPECT_LE(steps_apart(standalone.run_guarded(), expected[0], stored), is_integer(problem, work.parameters) ? 0 : 1);
  } else {
    EXPECT_LE(relative_error(standalone.run_guarded().values, expected[0].values), kernel_tolerance(problem, traits));
  }
  for (std::size_t i = 0; i < expected.size(); ++i) EXPECT_EQ(standalone.output(i).integers, expected[i].integers);
  return traits.algorithm + (traits.remark.empty() ? "" : "; ") + traits.remark;
}

std::string check_bare(const Provider& provider, const std::string& variant, const Problem& problem, Index gap = 0) {
  return check_bare(provider, variant, seeded_case(problem, true), gap);
}

KernelCase with_computed_indices(const Problem& problem) {
  KernelCase work = seeded_case(problem, false);
  work.parameters.constant_inputs.clear();
  return work;
}

opencl::ProgramSpec copy_program(Index width) {
  return {.name = "copy", .width = width, .types = {{"BITS", DataType::u32}}};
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
  void check(const KernelCase& work) const {
    for (const Index gap : {0, 3}) check_bare(provider_, GetParam(), work, gap);
  }
  void check(const Problem& problem) const { check(seeded_case(problem, true)); }
  // For a kernel that has neither strides nor a form that works in place.
  void check_once(const Problem& problem) const { check_bare(provider_, GetParam(), problem); }

  Tensor compute(const KernelCase& work) const {
    const Runtime runtime(provider_, 2, {GetParam()});
    return StandaloneKernel(provider_, work, runtime, {.guards = 0}).run_guarded();
  }

  const Provider& provider_ = find_provider("opencl");
};

TEST_P(SmallCases, Gemms) {
  for (const Index lanes : GetParam() == opencl::kCpuVariant ? Shape{4, 8, 16} : Shape{1}) {
    check_gemms(on_altered_device("opencl", [&](DeviceInfo& info) { info.vector_lanes = lanes; }), GetParam());
  }
}

// Each has partial tiles along all three sides, and with a split depth, parts of different lengths.
TEST_P(SmallCases, EveryTile) {
  const Problem problem = described("ic20ih3iw5oc37kh2kw2ph1pw0", {true, Activation::relu()});
  const DeviceInfo device = choose_device(opencl::list_devices(), "");
  bool has_split = false;
  for (const Variant& variant : list_gemm_variants(problem, opencl::KernelVariant(device, GetParam()), device)) {
    if (variant.name.find("split") != std::string::npos && std::exchange(has_split, true)) continue;
    EXPECT_THAT(check_bare(provider_, GetParam() + "/" + variant.name, problem),
                testing::EndsWith(variant.name.substr(variant.name.find('/') + 1)));
  }
  EXPECT_EQ(has_split, GetParam() == opencl::kGpuVariant);
}

TEST_P(SmallCases, Winograd) {
  const Conv lopsided{5, {Slide{3, 1, 1, 0, 2}, Slide{3, 1, 1, 4, 1}}};
  for (const std::string algorithm : {"winograd2", "winograd2x4", "winograd4"}) {
    const std::string choice = GetParam() + "/" + algorithm;
    const Problem problem = described("ic17ih5iw7oc19kh3kw3ph1pw1", {true, Activation::relu()});
    for (const Index gap : {0, 3}) EXPECT_THAT(check_bare(provider_, choice, problem, gap), HasSubstr(algorithm + " "));
  }
  const std::string choice = GetParam() + "/winograd4";
  EXPECT_THAT(check_bare(provider_, choice, make_problem(lopsided, {{1, 1, 4, 3}})), HasSubstr("winograd4"));
  EXPECT_THAT(check_bare(provider_, choice, described("ic16ih5oc16kh5ph2").at(Precision::f16)), HasSubstr("winograd4"));
  // Eighteen tiles take five rounds here, of which the last is short.
  const Provider small = on_altered_device("opencl", [](DeviceInfo& info) { info.max_buffer_bytes = 90'000; });
  EXPECT_THAT(check_bare(small, choice, described("ic17ih9oc19kh3ph1", {true, Activation::relu()})),
              HasSubstr("winograd4"));
  EXPECT_THAT(check_bare(provider_, choice, described("ic16ih5oc16kh3sh2")), testing::Not(HasSubstr("winograd")));
}

TEST_P(SmallCases, AFirstLayerReadsItsInputWhereItArrives) {
  for (const Precision precision : {Precision::f32, Precision::int8}) {
    const KernelCase work = seeded_case(described("ic3ih9iw21oc16kh3kw3sh2sw2ph1pw1").at(precision), true);
    const Runtime runtime(provider_, 2, {GetParam()});
    const StandaloneKernel standalone(provider_, work, runtime, {.arriving = Layout::channels_first, .guards = 0});
    EXPECT_EQ(standalone.kernel().traits().inputs[0], Layout::channels_first);
    EXPECT_LE(relative_error(standalone.run_guarded().values, reference_output(work).values), kKernelTolerance);
  }
}

TEST_P(SmallCases, LowerPrecisions) {
  const Shape image = {2, 18, 3, 5};
  for (const Precision precision : {Precision::f16, Precision::int8}) {
    for (const char* text : {"m7n24k21", "ic8ih4oc16kh2sh2ph1", "g19ic19ih6oc19kh3ph1", "max_ic19ih7kh3sh2ph1",
                             "avg_p_ic19ih5kh3ph1", "avg_ic19ih9kh9"}) {
      check(described(text).at(precision));
    }
    check(make_problem(Binary{Binary::add}, {image, image}, {{PostOp::activate, Activation::relu()}}).at(precision));
    check(make_problem(Pad{{0, 1, 1, 0}, {0, 0, 2, 2}, 0.5F}, {image}).at(precision));
    check_once(make_problem(Softmax{1}, {{3, 37}}).at(precision));
    check_once(make_problem(MatMul(), {{2, 9, 5}, {2, 5, 19}}).at(precision));
  }
  check_once(make_problem(Attention{2, 1, 2}, {{2, 19, 6}, {2, 9, 3}, {2, 9, 2}}).at(Precision::f16));
}

// Where the device lacks the instructions, the kernels spell the same products out.
TEST_P(SmallCases, IntegersAsBytesAndAsPairs) {
  const opencl::Features own = Session::open({}, 1).features();
  opencl::Features bytes = own;
  bytes.dot_products = true;
  // Nothing stands in for VNNI on a CPU device that compiles to the host's own instructions.
  if (GetParam() == opencl::kCpuVariant && own.vnni == 0 && !Session::open({}, 1).info().is_cpu()) bytes.vnni = 1;
  const bool has_bytes = GetParam() == opencl::kGpuVariant || bytes.vnni != 0;
  for (const char* text : {"ic7ih4oc19kh2ph1", "m5n9k70"}) {
    const Problem problem = described(text, {false, Activation::relu()}).at(Precision::int8);
    EXPECT_THAT(check_bare(with_features({}), GetParam(), problem), testing::Not(HasSubstr("dot products")));
    EXPECT_EQ(check_bare(with_features(bytes), GetParam(), problem).ends_with("dot products"), has_bytes);
  }
}

TEST_P(SmallCases, DivisionAndRootsAreExactWithOrWithoutTheDevicesHelp) {
  constexpr Index kCount = 200;
  Tensor divisors{{kCount}};
  Tensor squares{{kCount}};
  for (Index i = 1; i <= kCount; ++i) {
    divisors.values.push_back(static_cast<float>(i));
    squares.values.push_back(static_cast<float>(i * i));
  }
  for (const Provider& provider : {provider_, with_features({})}) {
    const Runtime runtime(provider, 2, {GetParam()});
    const auto compute = [&](const Op& op, const std::vector<Tensor>& inputs) {
      const KernelCase work{make_problem(op, std::vector(inputs.size(), inputs[0].shape)), {}, inputs};
      return StandaloneKernel(provider, work, runtime).run_guarded().values;
    };
    EXPECT_EQ(compute(Binary{Binary::divide}, {squares, divisors}), divisors.values);
    EXPECT_EQ(compute(Unary{Unary::sqrt}, {squares}), divisors.values);
    EXPECT_THAT(compute(Binary{Binary::divide}, {{{4}, {1, 1, -INFINITY, 0}}, {{4}, {0, INFINITY, 2, 3}}}),
                ElementsAre(INFINITY, 0, -INFINITY, 0));
    EXPECT_THAT(compute(Unary{Unary::sqrt}, {{{2}, {0, INFINITY}}}), ElementsAre(0, INFINITY));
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
  check(make_problem(Shuffle{3}, {{1, 60, 7, 11}}));  // a CPU's last task has fewer pixels
  check(make_problem(Concat{1}, {image, {2, 1, 3, 5}}));
  check(make_problem(Slice{3, 4, 3, -2}, {image}));
  check(make_problem(Gather{1}, {image, {5}}));
  check(make_problem(Pad{{0, 1, 1, 0}, {0, 0, 2, 2}, 0.5F}, {image}));
  check(make_problem(Transpose{{3, 1, 0, 2}}, {image}));
}

TEST_P(SmallCases, GeluAfterAGemm) {
  check(make_problem(Gemm{17}, {{2, 7, 5}}, {{.kind = PostOp::apply, .function = {Unary::gelu}}}));
  check(make_problem(Gemm{17}, {{2, 7, 5}}, {{PostOp::add}, {.kind = PostOp::apply, .function = {Unary::gelu_tanh}}}));
}

TEST_P(SmallCases, TransposedAndBroadcastMatMuls) {
  check_once(make_problem(MatMul{true, true, true}, {{2, 1, 5, 3}, {1, 3, 19, 5}}));
  check_once(make_problem(MatMul{false, true}, {{2, 17, 5}, {2, 19, 5}}));
  check_once(make_problem(MatMul{true, false, true}, {{2, 1, 5, 11}, {1, 3, 5, 19}}));
}

TEST_P(SmallCases, Norms) {
  check_once(make_problem(LayerNorm{1}, {{3, 37}, {1, 37}, {1, 1}}));
  check_once(make_problem(RmsNorm{1}, {{2, 3, 7}, {1, 3, 7}}));
  EXPECT_THROW(check_once(make_problem(LayerNorm{1}, {{3, 37}, {3, 1}})), Unsupported);
}

TEST_P(SmallCases, AttentionInEachForm) {
  check_once(make_problem(Attention{2, 1, 2, true}, {{2, 19, 6}, {2, 9, 3}, {2, 9, 2}}));
  check_once(make_problem(Attention{2, 2, 2}, {{1, 2, 17, 3}, {1, 2, 53, 3}, {1, 2, 53, 2}, {1, 1, 17, 53}}));
  // The three lie side by side, as one GEMM makes them.
  Attention packed{.heads = 2, .key_heads = 2, .puts_tokens_first = true};
  for (const Index offset : {0, 6, 12}) packed.views.push_back({{1, 2, 17, 3}, {306, 3, 18, 1}, offset});
  check_once(make_problem(packed, {{17, 18}, {17, 18}, {17, 18}, {1, 2, 1, 17}}));
}

TEST_P(SmallCases, AttentionOfMaskedRows) {
  constexpr Index kKeys = 50;  // more than a block
  for (const bool zeroes : {false, true}) {
    KernelCase work = seeded_case(make_problem(Attention{.zeroes_masked_rows = zeroes},
                                               {{1, 17, 2}, {1, kKeys, 2}, {1, kKeys, 1}, {1, 1, 17, kKeys}}),
                                  false);
    for (Index key = 0; key < kKeys; ++key) work.inputs[2].values[key] = static_cast<float>(key);
    // The first query sees no key, the second only the last, and the third all alike.
    const auto mask = work.inputs[3].values.begin();
    std::fill_n(mask, 2 * kKeys - 1, -INFINITY);
    std::fill_n(mask + 2 * kKeys, kKeys, std::numeric_limits<float>::lowest());
    const std::vector<float> output = compute(work).values;
    EXPECT_THAT(output[0], testing::NanSensitiveFloatEq(zeroes ? 0 : NAN));
    EXPECT_FLOAT_EQ(output[1], 49);
    EXPECT_FLOAT_EQ(output[2], 24.5F);
  }
}

TEST_P(SmallCases, RecurrentLayers) {
  constexpr Index kHidden = 19;
  for (const Recurrent& layer : {Recurrent{Recurrent::rnn}, Recurrent{Recurrent::gru, true},
                                 Recurrent{.kind = Recurrent::gru, .resets_after_product = true}, Recurrent(),
                                 Recurrent{.reverse = true, .clip = 1, .couples_gates = true}}) {
    const Index columns = layer.gates() * kHidden;
    std::vector<Shape> shapes = {
        {3, 2, 4}, {columns, 4}, {columns, kHidden}, {2, columns}, {layer.states(), 2, kHidden}};
    if (layer.kind == Recurrent::lstm && !layer.reverse) shapes.push_back({3, kHidden});
    KernelCase work = seeded_case(make_problem(layer, shapes), false);
    for (const std::size_t input : {1, 2, 3}) work.parameters.constant_inputs[input] = Constant(work.inputs[input]);
    check_bare(provider_, GetParam(), work);
  }
}

TEST_P(SmallCases, IntegersAndMasks) {
  using enum DataType;
  const Shape image = {2, 5, 3, 3};
  const Shape row = {1, 5, 1, 3};
  for (const Op& op : std::vector<Op>{Binary{Binary::multiply}, Binary{Binary::divide}, Modulo{false}, Modulo{true}}) {
    check(make_typed_problem(op, {image, row}, {i64, i64}));
  }
  for (const Unary::Kind kind : {Unary::abs, Unary::sign}) check(make_typed_problem(Unary{kind}, {image}, {i64}));
  check(make_typed_problem(Binary{Binary::min}, {row, image}, {boolean, boolean}));
  for (int kind = Compare::equal; kind <= Compare::greater_equal; ++kind) {
    check(make_typed_problem(Compare{static_cast<Compare::Kind>(kind)}, {image, row}, {i8, i8}));
  }
  check(make_typed_problem(Where(), {row, image, {2, 1, 3, 1}}, {boolean, f32, f32}));
  check(make_typed_problem(Pad{{0, 1, 1, 0}, {0, 0, 2, 2}, -3}, {image}, {i64}));
  check_once(make_typed_problem(Reduce{Reduce::sum, {1, 2}}, {{2, 70, 2}}, {i64}));
}

TEST_P(SmallCases, CastsAndBFloat16) {
  using enum DataType;
  const Tensor reals{{6}, {-1.9F, 2.9F, 300, NAN, 1e30F, -1e30F}};
  EXPECT_THAT(compute({make_problem(Cast{u8}, {{6}}), {}, {reals}}).integers, ElementsAre(255, 2, 44, 0, 255, 0));
  const Tensor ties{{2}, {2049, 2051}};
  EXPECT_THAT(compute({make_problem(Cast{f16}, {{2}}), {}, {ties}}).values, ElementsAre(2048, 2052));
  check(make_problem(Binary{Binary::add}, {{2, 5, 3, 3}, {1, 5, 1, 3}}).at(Precision::bf16));
}

TEST_P(SmallCases, GatherScatterAndTopK) {
  for (const Index axis : {1, 2}) check(with_computed_indices(make_problem(Gather{axis}, {{2, 5, 3, 3}, {7}})));
  EXPECT_EQ(check_bare(provider_, GetParam(), make_problem(Gather{0}, {{50, 3}, {40}})), "lookup");
  for (const Scatter::Kind kind : {Scatter::replace, Scatter::add, Scatter::max}) {
    check(with_computed_indices(make_problem(Scatter{kind}, {{4, 3}, {9}, {9, 3}})));
  }
  for (const TopK& top : {TopK{1, 1}, TopK{1, 70, false}, TopK{1, 2}, TopK{0, 2}}) {
    KernelCase work = seeded_case(make_problem(top, {{3, 150, 2}}), false);
    for (float& value : work.inputs[0].values) value = std::round(9 * value);  // for ties
    check_bare(provider_, GetParam(), work);
  }
}

TEST_P(SmallCases, AnIndexOutsideItsAxisIsReportedOnce) {
  for (const Problem& problem : {make_problem(Gather{0}, {{3}, {2}}), make_problem(Scatter(), {{3}, {2}, {2}})}) {
    for (const Index index : {Index{3}, Index{-4}, Index{1} << 32}) {
      KernelCase work = with_computed_indices(problem);
      work.inputs[1] = Tensor::of_integers({2}, DataType::i64, Shape{0, index});
      EXPECT_THAT(input_error([&] { compute(work); }),
                  HasSubstr(fmt::format("index {} is outside an axis of 3", index)));
    }
    check(with_computed_indices(problem));
  }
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

// Every task copies to the same place, from past the end of the buffer.
TEST(SmallCase, DISABLED_AStrayKernel) {
  Session& session = Session::open({}, 1);
  ASSERT_THAT(session.info().name, HasSubstr("Oclgrind"));
  const auto memory = session.make_constant(std::as_bytes(std::span("7 bytes")));
  const opencl::Nest nest{
      .depth = 2, .patch_columns = 1, .patch_rows = 1, .patch_layers = 1, .counts = {3, 1}, .steps = {{0, 1}}};
  opencl::Launch(session, session.programs().get(copy_program(1)), 3, *memory, *memory, nest, opencl::Int(0),
                 opencl::Bits())
      .enqueue();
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

TEST_F(Oclgrind, FindsNothingInTheGpuVariant) { EXPECT_EQ(simulate("*SmallCases*gpu_form"), ""); }

TEST_F(Oclgrind, FindsNothingOnADeviceWithTightLimits) {
  EXPECT_EQ(simulate("*SmallCases*gpu_form-*CLBlast*", {"--max-wgsize", "24", "--local-mem-size", "300"}), "");
}

TEST(OpenCL, TheDevicesTypePicksTheVariant) {
  for (const auto& [type, variant] : {std::pair{"cpu", "cpu_form"}, {"gpu", "gpu_form"}, {"accelerator", "gpu_form"}}) {
    EXPECT_EQ(opencl::KernelVariant({.type = type}).name(), variant);
  }
  EXPECT_EQ(opencl::KernelVariant({.type = "gpu"}, "cpu_form").name(), "cpu_form");
}

TEST(OpenCL, AGpusDefaultTileSuitsTheSizeOfTheOutput) {
  const DeviceInfo gpu{
      .type = "gpu", .compute_units = 80, .max_group_items = 256, .local_bytes = 48 << 10, .max_buffer_bytes = 1 << 30};
  const auto tile = [&](const char* text) {
    const Problem problem = parse_descriptor(text).with_batch(1);
    return std::ranges::min(list_gemm_variants(problem, opencl::KernelVariant(gpu), gpu), {}, &Variant::cost).name;
  };
  EXPECT_THAT(tile("m4096n4096k4096"), testing::MatchesRegex("direct/128x128x[0-9]+"));
  EXPECT_THAT(tile("m49n512k4608"), HasSubstr("/split"));
  EXPECT_THAT(tile("m12544n16k32"), testing::MatchesRegex("direct/[0-9]+x16x[0-9]+"));
}

TEST(OpenCL, AKernelThatCannotFillItsWorkGroupGetsASmallerOne) {
  const Provider provider = on_altered_device("opencl", [](DeviceInfo& info) { info.local_bytes = 100; });
  check_bare(provider, opencl::kGpuVariant, make_problem(Softmax{1}, {{3, 37}}));
}

// A CPU with 512-bit vectors also has the instructions that one with 256-bit vectors would use.
TEST(OpenCL, LowerPrecisionsOnVectorsOfEightLanes) {
  opencl::Features features = Session::open({}, 1).features();
  const auto check = [&](Precision precision) {
    const Provider provider = on_altered_device(
        "opencl", [](DeviceInfo& info) { info.vector_lanes = 8; }, features);
    check_bare(provider, opencl::kCpuVariant, described("ic7ih4oc19kh2ph1").at(precision));
  };
  check(Precision::f16);
  if (features.vnni != 0 && has_avx_vnni()) features.vnni = 2;
  check(Precision::int8);
  features.vnni = 0;
  check(Precision::int8);
}

// The last band and the last strip of lines are short.
TEST(OpenCL, ACpuWalksADepthwiseLayerInBandsOfChannels) {
  for (const Index units : {1, 2}) {
    const Provider provider = on_altered_device("opencl", [&](DeviceInfo& info) { info.compute_units = units; });
    for (const char* text : {"g203ic203ih5iw15oc203kh3kw3ph1pw1", "g203ic203ih5iw15oc203kh3kw3sh2sw2ph1pw1"}) {
      check_bare(provider, opencl::kCpuVariant, described(text, {true, Activation::relu()}));
      check_bare(provider, opencl::kCpuVariant, described(text), 3);
    }
  }
}

TEST(OpenCL, OnlyAProfileRecordsEvents) {
  Session& session = Session::open({}, 1);
  const auto records = [&] {
    return (cl::CommandQueue(session.queue(), true).getInfo<CL_QUEUE_PROPERTIES>() & CL_QUEUE_PROFILING_ENABLE) != 0;
  };
  EXPECT_FALSE(records());
  session.start_profile();
  EXPECT_TRUE(records());
  session.end_profile();
  EXPECT_FALSE(records());
}

TEST(OpenCL, ALowerPrecisionCastsOnlyAtTheEndsOfANetwork) {
  Builder builder;
  const ValueId x = builder.add(Conv{16, square_window(3, 2, 1)}, {builder.input("x", {1, 3, 9, 21})});
  const ValueId y = builder.add(Conv{16, square_window(3, 1, 1), 16}, {x});
  builder.output("y", builder.add(Pool{Pool::max, square_window(5)}, {builder.add(Conv{16}, {y})}));
  Graph graph = builder.finish();
  synthesize_weights(graph);
  const auto launches = [&](DataType type) {
    const Executor executor(lower(stored_in(graph, type), find_provider("opencl"), 1, {"direct"}));
    std::size_t count = 0;
    for (const Step& step : executor.plan().steps) {
      if (const auto* kernel = dynamic_cast<const opencl::LaunchingKernel*>(step.kernel.get()))
        count += kernel->launches().size();
    }
    return count;
  };
  EXPECT_LE(launches(DataType::f16), launches(DataType::f32) + 2);
}

TEST(OpenCL, AttentionsMemoryGrowsWithTheSequence) {
  Builder builder;
  const ValueId x = builder.input("x", {1, 4096, 8});
  builder.output("y", builder.add(Attention(), {x, x, x}));
  const Graph graph = builder.finish();
  for (const char* variant : {opencl::kCpuVariant, opencl::kGpuVariant}) {
    EXPECT_LE(lower(graph, find_provider("opencl"), 1, {variant}).device_arena_bytes, 2 * 4096 * 8 * 4);
  }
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
                         testing::AllOf(HasSubstr("gemm_cpu.cl does not build"), HasSubstr("PANEL"))));
}

TEST(OpenCL, AnotherDriverMissesTheCacheAndLeavesItsEntries) {
  const TemporaryFolder folder;
  DeviceInfo info = choose_device(opencl::list_devices(), "");
  const auto programs_built = [&](Index width) {
    Session session(info, folder.path("programs"));
    const std::unique_ptr<opencl::Memory> memory = session.make_memory(64);
    const opencl::Launch launch(session, session.programs().get(copy_program(width)), 0, *memory, *memory,
                                opencl::Nest(), opencl::Int(0), opencl::Bits());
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
