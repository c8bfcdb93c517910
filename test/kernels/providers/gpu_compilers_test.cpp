// Compiles the GPU variant of every OpenCL kernel for AMD and for NVIDIA, with clang and libclc, and reads the assembly
// for faults that a CPU device would hide.
#include <fmt/format.h>

#include <regex>
#include <set>

#include "kernels/core/descriptor.h"
#include "kernels/providers/opencl/devices.h"
#include "kernels/providers/opencl/formats.h"
#include "kernels/providers/opencl/gemm/tiling.h"
#include "kernels/providers/opencl/session.h"
#include "kernels/providers/opencl/sources.h"
#include "kernels/providers/registry.h"
#include "kernels/validation/standalone_kernel.h"
#include "support/text.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

struct GpuTarget {
  std::string name;
  std::string flags;
  std::string dot_product;    // libclc lacks cl_khr_integer_dot_product
  std::string scratch;        // these are regular expressions
  std::string global_vector;  // a load of at least two lanes
  std::string local_vector;
  std::string dot_instruction;
  std::string half_instruction;
};

const GpuTarget kAmd{"amdgcn",
                     "--target=amdgcn-amd-amdhsa -mcpu=gfx906 -nogpulib -Xclang -mlink-builtin-bitcode -Xclang "
                     "/usr/lib/clc/amdgcn--amdhsa.bc",
                     "__builtin_amdgcn_sdot4(x, y, 0, false)",
                     R"(ScratchSize: [1-9]|s_swappc)",
                     R"(global_load_dwordx[24])",
                     R"(ds_read2?_b(64|128))",
                     "v_dot4_i32_i8",
                     "v_pk_fma_f16"};

const GpuTarget kNvidia{"nvptx64",
                        "--target=nvptx64-nvidia-nvcl -march=sm_75 -Xclang -mlink-builtin-bitcode -Xclang "
                        "/usr/lib/clc/nvptx64--nvidiacl.bc",
                        R"(({ int d; __asm__("dp4a.s32.s32 %0, %1, %2, 0;" : "=r"(d) : "r"(x), "r"(y)); d; }))",
                        R"(__local_depot|call\.uni)",
                        R"(ld\.global(\.nc)?\.v[24])",
                        R"(ld\.shared\.v[24])",
                        "dp4a",
                        R"(fma\.rn\.f16x2)"};

const opencl::Features kEveryFeature{.correct_rounding = true, .halves = true, .dot_products = true};

DeviceInfo large_gpu() {
  DeviceInfo info = choose_device(opencl::list_devices(), "");
  info.type = "gpu";
  info.max_group_items = 256;
  info.local_bytes = 48 << 10;
  return info;
}

struct GpuProgram {
  std::string name;
  std::string options;
};

// The programs that the provider asks for, for a problem of each kind.
std::vector<GpuProgram> operator_programs() {
  using enum DataType;
  const Shape image = {1, 64, 28, 28};
  const Shape tokens = {1, 4, 100, 64};
  const auto described = [](const char* text) { return parse_descriptor(text).item; };
  const Recurrent lstm;
  const std::vector<std::pair<Problem, std::string>> problems = {
      {described("ic64ih28oc64kh3ph1"), "winograd4/64x64x16/split2"},
      {described("g64ic64ih28oc64kh3ph1"), ""},
      {described("g64ic64ih28oc64kh5sh2ph2").at(Precision::int8), ""},
      {described("g64ic64ih28oc64kh3sh2ph1").at(Precision::int8), ""},
      {described("g64ic64ih28oc64kh7ph3"), ""},
      {described("max_ic64ih28kh3sh2"), ""},
      {described("avg_ic64ih28kh28").at(Precision::f16), ""},
      {make_problem(Lrn{5, 2, 0.75F, 1.5F}, {image}), ""},
      {make_problem(Resize{Resize::linear, {Resize::half_pixel(28, 56), Resize::half_pixel(28, 56)}}, {image}), ""},
      {make_problem(Binary{Binary::add}, {image, image}, {{PostOp::activate, {Activation::swish}}}), ""},
      {make_problem(Binary{Binary::add}, {image, image}).at(Precision::int8), ""},
      {make_problem(Unary{Unary::gelu}, {image}).at(Precision::bf16), ""},
      {make_problem(Transpose{{0, 2, 1, 3}}, {tokens}), ""},
      {make_problem(Softmax{3}, {tokens}), ""},
      {make_problem(Reduce{Reduce::mean, {3, 4}}, {tokens}), ""},
      {make_problem(LayerNorm{1}, {{100, 64}, {1, 64}, {1, 64}}), ""},
      {make_problem(MatMul(), {{4, 2, 64}, {4, 64, 100}}), ""},
      {make_problem(MatMul(), {tokens, {1, 4, 64, 100}}), "64x64x16"},
      {make_problem(Attention{4, 4, 1}, {tokens, tokens, tokens}), ""},
      {make_problem(Attention(), {{1, 9, 128}, {1, 9, 128}, {1, 9, 192}}).at(Precision::f16), ""},
      {make_problem(lstm, {{3, 1, 8}, {256, 8}, {256, 64}, {2, 256}, {2, 1, 64}}), ""},
      {make_typed_problem(Binary{Binary::add}, {image, image}, {i32, i32}), ""},
      {make_problem(Compare{Compare::less}, {image, image}), ""},
      {make_typed_problem(Where(), {image, image, image}, {boolean, f32, f32}), ""},
      {make_problem(Cast{i32}, {image}), ""},
      {make_typed_problem(Reduce{Reduce::sum, {3, 4}}, {tokens}, {i64}), ""},
      {make_problem(Gather{0}, {{500, 64}, {100}}), ""},
      {make_problem(Scatter(), {{500, 64}, {100}, {100, 64}}), ""},
      {make_problem(TopK{1, 5}, {{1, 1000}}), ""}};

  const TemporaryFolder folder;
  opencl::Session session(large_gpu(), folder.path("programs"), opencl::Features{.correct_rounding = true});
  const Threads threads(1);
  for (const auto& [problem, settings] : problems) {
    KernelCase work = seeded_case(problem, true);
    for (std::size_t i = 1; i <= 3 && std::holds_alternative<Recurrent>(problem.op); ++i) {
      work.parameters.constant_inputs[i] = Constant(work.inputs[i]);
    }
    find_provider("opencl").prepare({problem, work.parameters, threads,
                                     std::vector(problem.inputs.size(), Layout::channels_first), &session,
                                     "gpu_form/" + settings});
  }
  std::vector<GpuProgram> programs;
  for (const opencl::ProgramKey& key : session.programs().keys()) programs.push_back({key.program, key.options});
  return programs;
}

// Every tile in f32, and the largest in each other arithmetic, which the device at hand may be unable to build.
std::vector<GpuProgram> gemm_programs() {
  const DeviceInfo device = large_gpu();
  std::vector<GpuProgram> programs;
  const auto add = [&](const opencl::Arithmetic& arithmetic, DataType type, bool planar, std::size_t count) {
    const opencl::GemmShape shape{ImageShape({1, planar ? 3 : 64, 56, 56}),
                                  ImageShape({1, 64, 56, 56}),
                                  square_window(3, 1, 1),
                                  1,
                                  planar,
                                  arithmetic};
    opencl::Format tensor(Encoding{type});
    if (tensor.type == opencl::kQuantized) tensor.type = opencl::kSteps;
    for (opencl::Tiling& tiling : list_tilings(shape, opencl::KernelVariant(device, opencl::kGpuVariant), device)) {
      if (tiling.splits > 1 || tiling.program.group == 1 || count == 0) continue;
      --count;
      tiling.program.defines["ACTIVATION"] = opencl::kClamp;
      const opencl::Format weights(Encoding{arithmetic.weights});
      const opencl::ProgramSpec spec = with_tensors(
          tiling.program, {{"output", tensor}, {"input", tensor}, {"residual", tensor}, {"weights", weights}});
      programs.push_back({spec.name, build_options(spec, kEveryFeature)});
    }
  };
  add({}, DataType::f32, false, SIZE_MAX);
  add({}, DataType::f32, true, 1);
  add({.weights = DataType::bf16}, DataType::bf16, false, 1);
  add({.halves = true, .weights = DataType::f16}, DataType::f16, false, 1);
  add({.per_word = 2}, DataType::qint8, false, 1);
  add({.per_word = 4}, DataType::qint8, false, 1);
  return programs;
}

// The blocks that the compiler marks as parts of loops.
std::string loops_of(const std::string& assembly) {
  std::string loops;
  bool in_loop = false;
  for (const std::string_view line : split(assembly, '\n')) {
    if (line.find("%bb.") != std::string::npos || line.starts_with(".LBB") || line.starts_with("LBB") ||
        line.starts_with("$L__BB"))
      in_loop = false;
    in_loop = in_loop || line.find(" Loop") != std::string::npos;
    if (in_loop) loops.append(line).push_back('\n');
  }
  return loops;
}

class GpuCompilers : public ProgramTest {
 protected:
  std::string compile(const GpuTarget& target, const GpuProgram& program) const {
    const std::string prelude = fmt::format(
        "#ifdef DOT_PRODUCTS\n#define __opencl_c_integer_dot_product_input_4x8bit_packed 1\n"
        "#define dot_4x8packed_ss_int(x, y) {}\n#endif\n",
        target.dot_product);
    const std::string source = folder_.write("program.cl", prelude + opencl::program_source(program.name));
    std::vector<std::string> command = {"/usr/bin/env", "clang", "-O3", "-S", "-fverbose-asm", "-o", "-", source};
    // Without the whole header, clang 14 declares vload_half only for a target with cl_khr_fp16.
    const std::string flags =
        "-cl-no-stdinc -include opencl-c.h -Xclang -cl-ext=+cl_khr_fp16 " + target.flags + " " + program.options;
    for (const std::string_view flag : split(flags, ' ')) command.emplace_back(flag);
    const Outcome outcome = run(command);
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return outcome.out;
  }

  void check(const GpuProgram& program) const {
    // These follow indices that are data, or give one lane to each item of what may be a single work-group.
    static const std::set<std::string> kScalar = {"lookup",         "scatter_rows", "top_k",
                                                  "reduce_exactly", "recurrent",    "spin"};
    constexpr int kMostRegisters = 128;  // half of AMD's, and so two waves on each SIMD, or 512 items on NVIDIA's unit
    const auto has_option = [&](const char* option) { return program.options.find(option) != std::string::npos; };
    for (const GpuTarget* target : {&kAmd, &kNvidia}) {
      SCOPED_TRACE(fmt::format("{} for {} with {}", program.name, target->name, program.options));
      const std::string assembly = compile(*target, program);
      const std::string loops = loops_of(assembly);
      const auto holds = [](const std::string& text, const std::string& pattern) {
        return std::regex_search(text, std::regex(pattern));
      };
      EXPECT_FALSE(holds(assembly, target->scratch)) << "it uses scratch memory, or calls a function";
      if (has_option("-DWIDTH=1 ")) {
        EXPECT_TRUE(kScalar.contains(program.name));
      } else if (!has_option("-DTYPES=") || program.name == "gemm_gpu") {  // four smaller elements may be one word
        const bool has_loop =
            loops.find("global_load") != std::string::npos || loops.find("ld.global") != std::string::npos;
        EXPECT_TRUE(holds(has_loop ? loops : assembly, target->global_vector)) << "it loads no vector";
      }
      if (program.name.ends_with("_gpu")) {
        EXPECT_TRUE(holds(loops, target->local_vector)) << "it loads no vector from local memory";
      }
      EXPECT_EQ(holds(loops, target->dot_instruction), has_option("-DDOT_PRODUCTS"));
      EXPECT_EQ(holds(loops, target->half_instruction), has_option("-DHALVES=1"));
      if (target != &kAmd) continue;  // PTX has only virtual registers
      std::smatch registers;
      ASSERT_TRUE(std::regex_search(assembly, registers, std::regex(R"(NumVgprs: (\d+))")));
      EXPECT_LE(std::stoi(registers[1]), kMostRegisters);
    }
  }
};

TEST_F(GpuCompilers, EveryKernelSuitsAGpu) {
  std::set<std::string> left;
  for (const auto& [file, text] : opencl::embedded_files()) {
    if (text.find("\nKERNEL ") != std::string::npos || text.starts_with("KERNEL ")) left.insert(Path(file).stem());
  }
  for (const GpuProgram& program : operator_programs()) {
    check(program);
    left.erase(program.name);
  }
  check({"spin", build_options(opencl::ProgramSpec{"spin", 64, 1, {{"CHAINS", 12}}}, kEveryFeature)});
  check({"stream", build_options(opencl::ProgramSpec{"stream", 64, 4, {{"STREAMS", 8}}}, kEveryFeature)});
  EXPECT_THAT(left, ElementsAre("attention_cpu", "gemm_cpu", "spin", "stream"));
}

TEST_F(GpuCompilers, EveryGemmTileSuitsAGpu) {
  for (const GpuProgram& program : gemm_programs()) check(program);
}

}  // namespace
}  // namespace ridge
