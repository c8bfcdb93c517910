// The layers of transformers and decoders, on the libraries that have them.
#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "kernels/core/descriptor.h"
#include "kernels/providers/registry.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "support/error.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

// oneDNN's softmax, and so its attention, are declined where it does not generate code.
#if defined(__x86_64__)
constexpr const char* kOneDnnOnX86 = "onednn";
#else
constexpr const char* kOneDnnOnX86 = "";
#endif

class LibraryLayers : public testing::TestWithParam<Index> {
 protected:
  // Calls `test` with each of these providers that is in this build.
  template <class Test>
  void on_each(const std::vector<std::string>& names, const Test& test) {
    for (const std::string& name : names) {
      if (name.empty() || !find_provider(name).available()) continue;
      SCOPED_TRACE(name);
      provider_ = &find_provider(name);
      runtime_ = std::make_unique<Runtime>(*provider_, GetParam());
      test();
      runtime_.reset();
    }
  }

  Tensor run(const KernelCase& work) {
    return StandaloneKernel(*provider_, work, *runtime_, {.in_place = random_.one_in(2)}).run_guarded();
  }

  void check_case(const KernelCase& work) {
    EXPECT_LE(relative_error(run(work).values, reference_output(work).values), kKernelTolerance)
        << work.problem.text() << ": " << descriptor_text(work.problem);
  }

  void check(const Problem& problem) { check_case(seeded_case(problem, true)); }
  void check(const char* descriptor) { check(parse_descriptor(descriptor).with_batch(2)); }

  const Provider* provider_ = nullptr;
  std::unique_ptr<Runtime> runtime_;
  RandomGenerator random_{static_cast<std::uint64_t>(GetParam())};
};

TEST_P(LibraryLayers, MatMulWithTransposedAndBroadcastOperands) {
  on_each({"eigen", "onednn"}, [&] {
    for (int i = 0; i < 60; ++i) {
      const MatMul matmul{random_.one_in(2), random_.one_in(2), true};
      const auto size = [&] { return random_.pick<Index>({1, 2, 7, 33}); };
      const auto operand = [&](Index rows, Index columns, bool transposed) {
        if (transposed) std::swap(rows, columns);
        return Shape{random_.pick<Index>({1, 2}), random_.pick<Index>({1, 3}), rows, columns};
      };
      const Index depth = size();
      check(make_problem(
          matmul, {operand(size(), depth, matmul.transposes_left), operand(depth, size(), matmul.transposes_right)}));
    }
    for (const char* text : {"1100x5t:5x9", "3x5:5x1100t"}) check(text);
    // With more threads than matrices, oneDNN's first choice on AVX-512 gets this wrong.
    check(make_problem(MatMul{true}, {{2, 2100, 5}, {2, 2100, 9}}));
  });
}

TEST_P(LibraryLayers, Deconvolution) {
  on_each({"onednn", "xnnpack"}, [&] {
    for (const char* text :
         {"deconv_ic16ih5oc8kh2sh2", "deconv_ic5ih6iw3oc21kh4kw3sh2sw1ph1pw1", "deconv_ic8ih4oc16oh8kh3sh2ph1",
          "deconv_g2ic6ih4oc4oh10kh3sh2ph0", "deconv_g16ic16ih5oc16kh4sh2ph1", "deconv_ic3ih4oc2kh3sh3dh1"}) {
      check(text);
    }
  });
}

TEST_P(LibraryLayers, SoftmaxOfRowsAndOfChannels) {
  on_each({kOneDnnOnX86, "xnnpack"}, [&] {
    for (const char* text : {"softmax_1x1", "softmax_7x37", "softmax_3x1000", "softmax_1x21x3x5_axis1"}) check(text);
    EXPECT_THROW(check("softmax_2x5x3_axis1"), Unsupported);
    const KernelCase masked{make_problem(Softmax{1}, {{2, 2}}), {}, {{{2, 2}, {-INFINITY, -INFINITY, -INFINITY, 3}}}};
    EXPECT_THAT(run(masked).values, ElementsAre(testing::IsNan(), testing::IsNan(), 0, 1));
  });
}

TEST_P(LibraryLayers, LayerNorm) {
  on_each({"onednn"}, [&] {
    for (const char* text : {"layer_1x5", "layer_9x192"}) check(text);
    check(make_problem(LayerNorm{1}, {{2, 3, 7}, {1, 3, 7}}));
    check(make_problem(Normalize{2}, {{2, 3, 4, 5}}));
    EXPECT_THROW(check(make_problem(LayerNorm{1}, {{3, 3}, {3, 1}})), Unsupported);
  });
}

TEST_P(LibraryLayers, AttentionInEveryForm) {
  on_each({kOneDnnOnX86}, [&] {
    for (const char* text : {"h1q1k1d1", "h3q17k9d8dv5", "h4kv2q9k21d16_mask", "h2q70k70d4_causal",
                             "h2q9k5d4_causal_hqmask", "h1q300k260d4_causal_qmask", "h2kv1q1k30d8_hmask"}) {
      check(text);
    }
    check(make_problem(Attention{4, 2, 0.5F}, {{2, 5, 12}, {2, 7, 6}, {2, 7, 10}, {1, 1, 5, 1}}));
    // The heads of q, k and v lie side by side, as one GEMM leaves them.
    Attention viewing{.heads = 2, .key_heads = 2, .scale = 0.5F, .puts_tokens_first = true};
    for (const Index offset : {0, 8, 16}) viewing.views.push_back({{2, 2, 5, 4}, {120, 4, 24, 1}, offset});
    check(make_problem(viewing, std::vector(3, Shape{2, 5, 24})));

    const Shape heads = {1, 2, 3, 4};
    KernelCase guarded =
        seeded_case(make_problem(Attention{2, 2, 1, false, true}, {heads, heads, heads, {1, 1, 3, 3}}), false);
    std::fill_n(guarded.inputs[3].values.begin() + 2, 4, -INFINITY);
    check_case(guarded);
  });
}

TEST_P(LibraryLayers, GeluAsAPostOp) {
  on_each({"onednn"}, [&] {
    for (const Unary::Kind kind : {Unary::gelu, Unary::gelu_tanh}) {
      const PostOp gelu{.kind = PostOp::apply, .function = {kind}};
      for (const char* text : {"m1n37k20", "m9n37k20", "ic16ih6oc32kh3ph1", "g20ic20ih6oc20kh3ph1"}) {
        const Problem plain = parse_descriptor(text).item;
        check(make_problem(plain.op, plain.inputs, {gelu}));
        check(make_problem(plain.op, plain.inputs, {{PostOp::add}, gelu}));
        EXPECT_FALSE(provider_->fuses(make_problem(plain.op, plain.inputs, {gelu, {PostOp::add}})));
      }
    }
  });
}

INSTANTIATE_TEST_SUITE_P(Threads, LibraryLayers, testing::Values(1, 3), testing::PrintToStringParamName());

}  // namespace
}  // namespace ridge
