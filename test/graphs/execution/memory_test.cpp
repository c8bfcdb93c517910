#include "support/system/memory.h"

#include <atomic>
#include <cerrno>

#include "graphs/execution/decoder.h"
#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/execution/step.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/precision.h"
#include "kernels/providers/registry.h"
#include "kernels/validation/standalone_kernel.h"
#include "models/core/model.h"
#include "models/language/decoder_graph.h"
#include "models/loading.h"
#include "support/system/resident.h"
#include "test/graphs/small_graphs.h"
#include "test/helpers/fixtures.h"
#include "test/helpers/language_models.h"

namespace {
std::atomic<long> allocations = 0;
}

// These count every allocation in the process, the libraries' too.
// NOLINTBEGIN(bugprone-reserved-identifier,readability-identifier-naming)
extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_memalign(std::size_t, std::size_t);

void* malloc(std::size_t size) {
  ++allocations;
  return __libc_malloc(size);
}

int posix_memalign(void** memptr, std::size_t alignment, std::size_t size) {
  ++allocations;
  *memptr = __libc_memalign(alignment, size);
  return *memptr != nullptr ? 0 : ENOMEM;
}
}
// NOLINTEND(bugprone-reserved-identifier,readability-identifier-naming)

namespace ridge {
namespace {

Executor load(const std::string& model, const std::string& provider, Index threads) {
  return Executor(lower(optimize(load_model(model).graph), find_provider(provider), threads));
}

class Memory : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    if (find_provider(GetParam()).has_device()) GTEST_SKIP() << "a driver allocates as it likes";
  }
};

TEST_P(Memory, ARunAllocatesNothing) {
  if (GetParam() == "reference" || GetParam() == "onednn") GTEST_SKIP() << GetParam() << " makes no such promise";
  for (const char* model : {"mobilenet_v2", "shufflenet", "googlenet", "alexnet"}) {
    const long at_start = allocations;
    Executor executor = load(model, GetParam(), 2);
    const long before = allocations;
    executor.run();
    const long after = allocations;
    EXPECT_GT(before, at_start);
    EXPECT_EQ(after, before) << model;
  }
}

TEST_P(Memory, ALoadedNetworkHoldsItsWeightsOnce) {
  const Index weight_bytes = load_model("alexnet").graph.weight_count() * kFloatBytes;
  release_free_memory();
  const Index before = resident_bytes();
  const Executor executor = load("alexnet", GetParam(), 1);
  EXPECT_GT(resident_bytes() - before, weight_bytes * 0.95);
  EXPECT_LT(resident_bytes() - before, weight_bytes * 1.15);
}

TEST(MemoryOfLanguageModels, NeitherAPromptNorATokenAllocates) {
  const ModelOptions options{.sizes = {.dims = {{kTokensDim, 16}, {kContextDim, 64}}}};
  Executor executor(
      lower(with_decoder_graph(tiny_language_model(Precision::q4_k_m), options).graph, find_provider("simd"), 2));
  Decoder decoder(executor);
  const Shape tokens(40, 7);
  const long before = allocations;
  decoder.feed(tokens, 0);
  decoder.feed(std::span(tokens).first(1), 40);
  EXPECT_EQ(allocations, before);
}

// Its embedding, which is a third of the file, is also its output's matrix.
TEST(MemoryOfLanguageModels, TheWeightsAreHeldOnceInTheirOwnType) {
  const Model model =
      in_language_precision(load_model("smollm2_135m", {.sizes = {.dims = {{kTokensDim, 1}}}}), Precision::q4_0);
  Index stored = 0;
  for (const auto& [name, tensor] : model.language->tensors) stored += stored_size(tensor.stored_type(), tensor.size());
  release_free_memory();
  const Index before = resident_bytes();
  const Executor executor(lower(model.graph, find_provider("simd"), 1));
  EXPECT_GT(resident_bytes() - before, stored * 0.95);
  EXPECT_LT(resident_bytes() - before, stored * 1.1);
}

// A cold benchmark takes turns among such twins.
TEST(MemoryOfLanguageModels, TwinsOfAGemmInBlocksEachHaveTheirOwnWeights) {
  const Provider& simd = find_provider("simd");
  const Runtime runtime(simd, 1);
  const KernelCase work = seeded_case(make_problem(Gemm{4096}, {{1, 2048}}).at(Precision::q8_0), false);
  const StandaloneKernel first(simd, work, runtime);
  const Index before = resident_bytes();
  const StandaloneKernel second(simd, work, runtime);
  EXPECT_GT(resident_bytes() - before, 4096 * 2048 / 2);
}

TEST(MemoryOfTypedKernels, ARunAllocatesNothing) {
  for (const DataType type : {DataType::f32, DataType::f16}) {
    Executor executor(lower(optimize(stored_in(graph_of_many_types(), type)), find_provider("simd"), 2));
    const long before = allocations;
    executor.run();
    const long after = allocations;
    EXPECT_EQ(after, before) << plan_text(executor.plan());
  }
}

INSTANTIATE_TEST_SUITE_P(All, Memory, testing::ValuesIn(available_providers()),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace ridge
