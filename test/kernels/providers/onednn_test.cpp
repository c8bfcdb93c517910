#include <fmt/format.h>
#include <hwy/targets.h>

#include "kernels/core/descriptor.h"
#include "kernels/providers/onednn/race.h"
#include "kernels/providers/registry.h"
#include "kernels/runtime/runtime.h"
#include "kernels/validation/standalone_kernel.h"
#include "kernels/validation/tolerance.h"
#include "support/error.h"
#include "support/numeric/distance.h"
#include "support/text.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

class OneDnn : public testing::Test {
 protected:
  // The implementation of each variant, once it is checked.
  std::vector<std::string> implementations(const Problem& problem) {
    const KernelCase work = seeded_case(problem, true);
    const Tensor expected = reference_output(work, 2);
    std::vector<std::string> names;
    for (const Variant& variant : provider_.variants(problem, runtime_)) {
      runtime_.algorithm = variant.name;
      const StandaloneKernel standalone(provider_, work, runtime_);
      const KernelTraits& traits = standalone.kernel().traits();
      EXPECT_LE(relative_error(standalone.run_guarded().values, expected.values), kKernelTolerance)
          << variant.name << ": " << problem.text() << " of " << shape_text(problem.inputs[0]);
      names.push_back(fmt::format("{} {}", traits.algorithm, layout_name(traits.output)));
    }
    return names;
  }

  const Provider& provider_ = find_provider("onednn");
  Runtime runtime_{provider_, 1};
};

TEST_F(OneDnn, OffersWinogradWhereItHasIt) {
  if (!provider_.version.starts_with("2.") || (hwy::SupportedTargets() & HWY_AVX3) == 0) {
    GTEST_SKIP() << "only oneDNN 2 has Winograd, and only on AVX-512";
  }
  EXPECT_THAT(implementations(parse_descriptor("ic32ih14oc32kh3ph1").item), Contains(HasSubstr("wino")));
  RandomGenerator random(1);
  for (int i = 0; i < 60; ++i) {
    const auto slide = [&] { return Slide{3, 1, 1, random.between(0, 2), random.between(0, 2)}; };
    const auto channels = [&] { return random.pick<Index>({3, 16, 24, 32, 48}); };
    implementations(
        make_problem(Conv{channels(), {slide(), slide()}},
                     {{random.pick<Index>({1, 2, 5}), channels(), random.between(3, 17), random.between(3, 17)}},
                     BasicEpilogue{random.one_in(3), random.one_in(2) ? Activation::relu() : Activation()}.list()));
  }
}

TEST_F(OneDnn, OffersPoolingInBothLayouts) {
  EXPECT_THAT(implementations(parse_descriptor("max_ic20ih12kh3sh2").item),
              ElementsAre(HasSubstr("channels_last"), HasSubstr("blocked")));
}

#if HWY_ARCH_X86
TEST_F(OneDnn, OffersItsOlderConvolutionEvenWhereItPrefersBrgemm) {
  const std::vector<std::string> names = implementations(parse_descriptor("ic32ih14oc32kh1").item);
  EXPECT_THAT(names, Contains(testing::StartsWith("jit"))) << names[0];
}
#endif

TEST_F(OneDnn, RunsWhatItsVersionHas) {
  const int minor = std::stoi(provider_.version.substr(2));
  const bool is_3 = provider_.version.starts_with("3.");
  const auto expect = [&](bool has, const Problem& problem) {
    if (has) {
      EXPECT_THAT(implementations(problem), Not(testing::IsEmpty()));
    } else {
      EXPECT_THROW(implementations(problem), Unsupported) << problem.text();
    }
  };
  const Problem conv = parse_descriptor("ic16ih6oc32kh3ph1").item;
  for (const Activation::Kind kind : {Activation::hard_sigmoid, Activation::hard_swish}) {
    expect(is_3, make_problem(conv.op, conv.inputs, BasicEpilogue{true, {kind, 0.2F, 0.4F}}.list()));
  }
  for (const char* text :
       {"deconv_ic16ih5oc8kh2sh2", "deconv_ic8ih4oc16oh8kh3sh2ph1", "deconv_g2ic6ih4oc4oh10kh3sh2ph0"}) {
    const Problem deconv = parse_descriptor(text).item;
    expect(is_3, make_problem(deconv.op, deconv.inputs, BasicEpilogue{true, Activation::relu()}.list()));
  }
  expect(is_3 && minor >= 9, make_problem(RmsNorm{2}, {{2, 5, 45}, {1, 1, 45}}));
  // It generates code for group norm from AVX2 on.
  if ((hwy::SupportedTargets() & HWY_AVX2) == 0) return;
  expect(is_3 && minor >= 9, make_problem(GroupNorm{2}, {{2, 32, 5, 6}, {1, 32, 1, 1}, {1, 32, 1, 1}}));
}

TEST_F(OneDnn, NeverChoosesAQuickVariantThatIsWrong) {
  Provider rigged = provider_;
  rigged.factory = [](const Request& request) {
    if (request.algorithm == "right") return find_provider("reference").prepare(request);
    return make_kernel(uniform_traits("", request.problem, Layout::channels_first), [](const Binding& /*buffers*/) {});
  };
  const KernelCase work = seeded_case(make_problem(Gemm{64}, {{8, 64}}), true);
  const Request request{work.problem, work.parameters, runtime_.threads, {Layout::channels_first}};
  EXPECT_EQ(onednn::fastest_variant(rigged, request, {{"right"}, {"idle"}}), "right");
}

}  // namespace
}  // namespace ridge
