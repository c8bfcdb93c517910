#include "bench/kernels/kernel_timing.h"
#include "kernels/core/descriptor.h"
#include "kernels/providers/registry.h"
#include "kernels/validation/standalone_kernel.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

TEST(KernelCheck, F16ToleranceFollowsTheAccumulatorType) {
  const Problem problem = parse_descriptor("m8n8k32").with_batch(1).at(Precision::f16);
  const auto passes = [&](const std::string& provider, float factor) {
    const KernelJob job{problem, "m8n8k32", 1, &find_provider(provider), 1};
    const KernelCase work = job.seeded();
    ReferenceOutputs references{reference_output(work), reference_output(work)};
    for (float& value : references.expected.values) value *= factor;
    try {
      const TimedKernel kernel(job, work, [&]() -> const ReferenceOutputs& { return references; });
      return true;
    } catch (const std::runtime_error& error) {
      EXPECT_THAT(error.what(), HasSubstr("wrong answer"));
      return false;
    }
  };
  EXPECT_TRUE(passes("reference", 1));
  EXPECT_FALSE(passes("reference", 1.005F));
  if (find_provider("xnnpack").available()) {
    EXPECT_TRUE(passes("xnnpack", 1.005F));
  }
}

}  // namespace
}  // namespace ridge
