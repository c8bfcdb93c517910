#include <fmt/format.h>

#include "support/io/npy.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

// Installs into one folder and then moves it, as a tarball's user does.
class Installation : public ProgramTest {
 protected:
  void SetUp() override {
    const Path build = program_path("ridge").parent_path().parent_path();
    shell(fmt::format("cmake --install '{}' --prefix first && mv first prefix", build.string()));
  }

  std::string shell(const std::string& script) const {
    const Outcome outcome = run({"/bin/bash", "-c", "cd \"$0\" && " + script, folder_.path()});
    EXPECT_EQ(outcome.status, 0) << script << "\n" << outcome.out << outcome.err;
    return outcome.out;
  }
};

TEST_F(Installation, HasProgramsManualsAndCompletion) {
  EXPECT_THAT(shell("prefix/bin/ridge-networks --model=squeezenet --engine=simd --benchmark_min_time=0.01"),
              HasSubstr("median"));
  EXPECT_THAT(shell("ldd prefix/bin/ridge prefix/lib*/libridge.so | grep -v \"$0\""), Not(HasSubstr("libridge_")));
  EXPECT_THAT(shell("cat prefix/share/man/man1/ridge-compile.1"), HasSubstr(R"(\fB\-\-backend\fR)"));
  const auto complete = [&](const std::string& line) {
    return shell(
        fmt::format(R"(. prefix/share/bash-completion/completions/ridge; COMP_WORDS=(prefix/bin/{}); )"
                    R"(COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1)); _ridge $COMP_WORDS; echo -n ${{COMPREPLY[*]}})",
                    line));
  };
  EXPECT_EQ(complete("ridge mer"), "merge");
  EXPECT_EQ(complete("ridge compile --back"), "--backend");
  EXPECT_EQ(complete("ridge-networks --engine = xnn"), "xnnpack");
  EXPECT_EQ(complete("ridge inspect resnet5"), "resnet50");
}

TEST_F(Installation, BuildsTheExample) {
#if defined(__SANITIZE_ADDRESS__)
  const ScopedVariable flags("CXXFLAGS", "-fsanitize=address,undefined");  // as the library was built
#endif
  shell(
      "cp -r prefix/share/doc/ridge/examples/own_convolution . && cd own_convolution && "
      "cmake -B b -G Ninja -DCMAKE_PREFIX_PATH=\"$0prefix\" && cmake --build b && "
      "c++ -std=c++20 -fsyntax-only -I../prefix/include -x c++ ../prefix/include/ridge/networks.h");
  const std::string program = "own_convolution/b/own_convolution ";
  const std::string brief = " --threads=1 --benchmark_min_time=0.01";
  EXPECT_THAT(shell(program + "kernels --provider=own,onednn --shapes=ic8ih8oc8kh1" + brief), HasSubstr("plain_loops"));
  EXPECT_THAT(shell(program + "networks --engine=own --model=squeezenet --benchmark_format=json" + brief),
              HasSubstr("plain_loops"));
}

TEST_F(Installation, RunsAModelOnAProgramsOwnBuffers) {
#if defined(__SANITIZE_ADDRESS__)
  const ScopedVariable flags("CXXFLAGS", "-fsanitize=address,undefined");
#endif
  shell(
      "cp -r prefix/share/doc/ridge/examples/run_model . && cd run_model && "
      "cmake -B b -G Ninja -DCMAKE_PREFIX_PATH=\"$0prefix\" && cmake --build b");
  const Tensor input = seeded_tensor({1, 3, 35, 35}, 1);
  write_npy(folder_.write("samples/x.npy", ""), input);
  const std::string item(reinterpret_cast<const char*>(input.values.data()), sizeof(float) * input.values.size());
  folder_.write("two_items", item + item);
  shell("prefix/bin/ridge quantize squeezenet --shape=35x35 --calibration samples -o int8.onnx");
  for (const std::string precision : {"f32", "f16", "int8"}) {
    shell(fmt::format("prefix/bin/ridge run int8.onnx --precision={} --input samples/x.npy --output out", precision));
    const std::vector<float> expected = read_npy(folder_.path("out/output.npy")).values;
    const std::string bytes = shell(fmt::format("run_model/b/run_model int8.onnx simd {} 2 < two_items", precision));
    ASSERT_EQ(bytes.size(), 2 * sizeof(float) * expected.size());
    EXPECT_LT(relative_error(Tensor::unpack({1000}, DataType::f32, bytes.data() + bytes.size() / 2).values, expected),
              1e-4);
  }
  EXPECT_THAT(shell("! run_model/b/run_model squeezenet simd int8 < two_items 2>&1"), HasSubstr("no scales for int8"));
}

}  // namespace
}  // namespace ridge
