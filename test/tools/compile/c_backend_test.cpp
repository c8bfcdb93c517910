#include <nlohmann/json.hpp>

#include "graphs/ir/decompositions.h"
#include "models/loading.h"
#include "support/error.h"
#include "test/helpers/sample_graphs.h"
#include "test/tools/compile/fixture.h"

namespace ridge {
namespace {

constexpr const char* kSanitized = "-O1 -fsanitize=address,undefined -fno-sanitize-recover=all";

using CBackend = CompileTest;

TEST_F(CBackend, PassesOnEveryOperator) {
  compile(united_samples(2), {.features = {"selftest"}});
  build_and_run("-O0 -pedantic -fsanitize=address");
}

TEST_F(CBackend, ComputesIntegersAndBooleansInRealNumbers) {
  Builder builder;
  const Shape shape = {1, 4, 3, 5};
  const ValueId x = builder.input("x", shape);
  const ValueId image = builder.cast(builder.input("image", shape, false, DataType::u8), DataType::f32);
  const ValueId mask = builder.input("mask", shape, false, DataType::boolean);
  const ValueId counts = builder.input("counts", shape, false, DataType::i32);
  builder.output("chosen", select(builder, mask, image, x));
  builder.output("bright", builder.compare(Compare::greater, image, builder.scalar_like(image, 100)));
  builder.output("best", arg_extreme(builder, x, 1, true));
  builder.output("shares", builder.binary(Binary::divide, builder.cast(image, DataType::i32), counts));
  testing::internal::CaptureStderr();
  compile(builder.finish(), {.features = {"selftest"}});
  EXPECT_THAT(testing::internal::GetCapturedStderr(),
              testing::AllOf(HasSubstr("'image' (u8)"), HasSubstr("'best' (i64)"), HasSubstr("2^24")));
  EXPECT_THAT(artifact("model.h"),
              testing::AllOf(HasSubstr("\nfloat* model_input_1"), HasSubstr("const float* model_output_2")));
  EXPECT_THAT(build_and_run("-O0").err, HasSubstr("selftest passed"));
}

TEST_F(CBackend, RefusesComputedIndicesOnlyIfAnOutputNeedsThem) {
  Builder builder;
  const ValueId table = builder.input("table", {4, 3});
  const ValueId indices = builder.input("indices", {2}, false, DataType::i64);
  builder.name_tensor("positive", builder.activate(table, Activation::relu()));
  builder.start_layer("lookup");
  builder.output("rows", gather_at(builder, table, 0, indices));
  Graph graph = builder.finish();
  EXPECT_THAT([&] { compile(graph, {}); }, testing::ThrowsMessage<Unsupported>(testing::AllOf(
                                               HasSubstr("c backend has no integer types"), HasSubstr("lookup"))));
  graph.select_outputs({"positive"});
  EXPECT_NO_THROW(compile(graph, {}));
}

TEST_F(CBackend, PassesOnTrainedModels) {
  RIDGE_NEED_CORPUS();
  for (const std::string& model : {trained("caffe", "mtcnn_det2.prototxt"), trained("onnx", "FastestDet.onnx"),
                                   trained("tflite", "resnet8_cifar10_int8.tflite")}) {
    SCOPED_TRACE(model);
    compile(model, {"-f", "selftest"});
    EXPECT_THAT(build_and_run().err, HasSubstr("selftest passed"));
    build_and_run(kSanitized);
  }
}

TEST_F(CBackend, SelftestFailsOnAWrongWeight) {
  for (const char* features : {"selftest", "selftest,int8"}) {
    std::filesystem::remove_all(out_);
    compile(small_, {"-f", features});
    build_and_run("-O0");
    const Outcome outcome = shell("sed -i '0,/^  [^,]*,/s//  127,/' weights.c && cc *.c -lm && ./a.out");
    EXPECT_EQ(outcome.status, 1) << features;
    EXPECT_THAT(outcome.err, HasSubstr("selftest FAILED"));
  }
}

TEST_F(CBackend, ShipsOnlyWhatTheModelUsesAndNeedsNoHeap) {
  compile(small_);
  EXPECT_THAT(artifact("kernels.h"),
              testing::AllOf(HasSubstr("pool_f32"), Not(HasSubstr("softmax")), Not(HasSubstr("conv_int8"))));
  succeed("cc -std=c99 -O2 -fno-stack-protector -fPIC -shared -nostdlib -Wl,--no-undefined *.c -lm");
}

TEST_F(CBackend, LinksTwoModelsTogether) {
  compile(small_, {"-o", out_ + "/a", "-c", "c.prefix=a", "-f", "profile"});
  compile(small_, {"-o", out_ + "/b", "-c", "c.prefix=b", "arena_align=256", "-f", "profile"});
  folder_.write("out/both.c", R"(#include <string.h>
#include "a/model.h"
#include "b/model.h"
int main(void) {
  for (int i = 0; i < A_INPUT_0_SIZE; ++i) a_input_0()[i] = b_input_0()[i] = (float)(i % 7);
  return a_run() || b_run() || (uintptr_t)b_input_0() % 256 || a_output_0() == b_output_0() || a_output_0()[0] == 0 ||
         memcmp(a_output_0(), b_output_0(), A_OUTPUT_0_SIZE * sizeof(float));
})");
  succeed("cc both.c ?/model.c ?/weights.c -lm && ./a.out");
}

TEST_F(CBackend, KeepsItsInputsUnlessToldToSaveTheirMemory) {
  compile(small_);
  folder_.write("out/twice.c", R"(#include "model.h"
int main(void) {
  for (int i = 0; i < MODEL_INPUT_0_SIZE; ++i) model_input_0()[i] = (float)(i % 7);
  int wrong = model_run();
  for (int i = 0; i < MODEL_INPUT_0_SIZE; ++i) wrong |= model_input_0()[i] != (float)(i % 7);
  const float first = model_output_0()[0];
  return wrong || model_run() || model_output_0()[0] != first;
})");
  build_and_run("-O0");
  const double usual = metric("RAM");
  compile(small_, {"-c", "overwrite_inputs=true"});
  EXPECT_LE(metric("RAM"), usual);
  EXPECT_THAT(artifact("model.h"), HasSubstr("overwrites the inputs"));
}

TEST_F(CBackend, KeepsNamesAsText) {
  const std::string hostile = "x */ \"%n\" @prefix@ \n#error out\n ?\?/\n \xff \\";
  Graph graph = load_model(small_).graph;
  for (Node& node : graph.nodes) node.name = hostile;
  graph.inputs[0].name = graph.outputs[0].name = hostile;
  compile(graph, {.features = {"selftest", "profile", "benchmark"}}, hostile);
  const Outcome outcome = build_and_run("-O0 -DBENCHMARK_SECONDS=1e-4");
  EXPECT_THAT(outcome.err, HasSubstr("x */ \"%n\" @prefix@"));
  EXPECT_TRUE(nlohmann::json::accept(outcome.out));
}

TEST_F(CBackend, GivesAQuantisedModelItsOwnTypes) {
  RIDGE_NEED_CORPUS();
  const std::string model = trained("tflite", "kws_dscnn_int8.tflite");
  compile(model);
  EXPECT_THAT(artifact("model.h"), testing::AllOf(HasSubstr("\nint8_t* model_input_0"), HasSubstr("ZERO_POINT (83)"),
                                                  HasSubstr("const int8_t* model_output_0")));
  compile(model, {"-f", "selftest", "-c", "input_types=input_1:f32", "output_types=float32", "output_shapes=3x4"});
  EXPECT_THAT(artifact("model.h"), testing::AllOf(Not(HasSubstr("int8_t*")), HasSubstr("SHAPE {3, 4}")));
  build_and_run();
}

TEST_F(CBackend, BenchmarksForRidgeCompare) {
  compile(small_, {"-f", "benchmark", "-f", "selftest"});
  succeed(
      "cmake -B b -G Ninja -DCMAKE_C_FLAGS=-DBENCHMARK_SECONDS=1e-3 && cmake --build b -v | grep MLONMCU_BACKEND=c");
  const std::string report = folder_.write("report.json", succeed("b/model_main").out);
  const Outcome compared = run({"ridge", "compare", report, report});
  EXPECT_EQ(compared.status, 0) << compared.err;
  EXPECT_THAT(compared.out, HasSubstr("small/compiled/f32/shape:24x24/batch:1/threads:1"));
}

// ESP-IDF is not here, so its one function and its one header are stood in for.
TEST_F(CBackend, MakesAComponentForEspIdf) {
  compile(small_, {"--platform=espidf", "-f", "selftest,profile"});
  folder_.write("out/idf/esp_timer.h", "static long long esp_timer_get_time(void) { return 0; }\n");
  folder_.write("out/idf/start.c", R"(#if MLONMCU_BACKEND_C == 1 && defined(MLONMCU_BACKEND)
void app_main(void);
int main(void) { app_main(); }
#endif
)");
  folder_.write("out/idf/CMakeLists.txt", R"(cmake_minimum_required(VERSION 3.16)
project(idf C)
macro(idf_component_register)
  cmake_parse_arguments(given "" "" "SRCS;INCLUDE_DIRS;PRIV_REQUIRES" ${ARGN})
  set(COMPONENT_LIB component)
  add_library(component ${given_SRCS})
  target_include_directories(component PUBLIC ${given_INCLUDE_DIRS} ${PROJECT_SOURCE_DIR})
endmacro()
add_subdirectory(.. component)
add_executable(app start.c)
target_link_libraries(app component m)
)");
  EXPECT_THAT(succeed("cmake -S idf -B b -G Ninja && cmake --build b && b/app").out, HasSubstr("status 0"));
}

class CortexM4 : public CompileTest, public testing::WithParamInterface<std::string> {};

TEST_P(CortexM4, PassesInTheMemoryThatWasPredicted) {
  RIDGE_NEED_CORPUS();
  compile(trained("tflite", GetParam() + ".tflite"),
          {"--platform=cortex-m4", "-f", "selftest", "-c", "max_ram=60000", "overwrite_inputs=true"});
  const Outcome outcome = succeed("cmake -B b -G Ninja && cmake --build b --target run");
  EXPECT_THAT(outcome.out + outcome.err, HasSubstr("selftest passed"));
  for (const std::string memory : {"ROM", "RAM"}) {
    const std::string script = "arm-none-eabi-size -A b/*.elf | awk '$1 == \".model_{}\" {{ print $2 }}'";
    const double placed = std::stod(succeed(fmt::format(fmt::runtime(script), lower_case(memory))).out);
    EXPECT_NEAR(metric(memory), placed, 0.05 * placed) << memory;
  }
}

INSTANTIATE_TEST_SUITE_P(Trained, CortexM4,
                         testing::Values("person_detect_int8", "kws_dscnn_int8", "resnet8_cifar10_int8"),
                         [](const auto& instance) { return instance.param; });

}  // namespace
}  // namespace ridge
