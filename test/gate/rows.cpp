// Twenty rows of plain work, on which a regression gate is tried. Under a name that ends in "slowed", this program
// does a tenth more of it in one row. Under one that ends in "broken", it crashes in that row and lacks the last.
#include <benchmark/benchmark.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <numeric>
#include <string>
#include <vector>

namespace {

using Values = std::vector<float>;
using Work = void (*)(const Values& input, Values& output);

constexpr std::array<std::pair<const char*, Work>, 5> kKinds = {{
    {"sum", [](const Values& in, Values& out) { out[0] = std::accumulate(in.begin(), in.end(), 0.0F); }},
    {"reverse", [](const Values& in, Values& out) { std::ranges::reverse_copy(in, out.begin()); }},
    {"scan", [](const Values& in, Values& out) { std::partial_sum(in.begin(), in.end(), out.begin()); }},
    {"exp<float>", [](const Values& in, Values& out) { std::ranges::transform(in, out.begin(), expf); }},
    {"max(a+b)", [](const Values& in, Values& out) { out[0] = std::ranges::max(in); }},
}};

void measure(benchmark::State& state, Work work, int passes) {
  if (passes == 0) std::abort();
  const Values input(state.range(0), 0.5F);
  Values output(input.size());
  for ([[maybe_unused]] auto iteration : state) {
    for (int pass = 0; pass < passes; ++pass) {
      work(input, output);
      benchmark::ClobberMemory();
    }
  }
}

}  // namespace

int main(int argc, char** argv) {
  const bool slowed = std::string_view(argv[0]).ends_with("slowed");
  const bool broken = std::string_view(argv[0]).ends_with("broken");
  const char* chosen = std::getenv("CHANGED_ROW");
  const int changed_row = chosen != nullptr ? std::atoi(chosen) : 0;
  for (int row = 0; row < (broken ? 19 : 20); ++row) {
    const int passes = row == changed_row && slowed ? 11 : (row == changed_row && broken ? 0 : 10);
    benchmark::RegisterBenchmark(kKinds[row / 4].first, measure, kKinds[row / 4].second, passes)
        ->Arg(1024 << row % 4 * 2);
  }
  benchmark::Initialize(&argc, argv);
  if (benchmark::ReportUnrecognizedArguments(argc, argv)) return 1;
  benchmark::RunSpecifiedBenchmarks();
}
