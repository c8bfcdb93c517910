#include "support/numeric/statistics.h"

#include <algorithm>
#include <boost/math/distributions/students_t.hpp>
#include <cmath>
#include <numeric>

namespace ridge {
namespace {

constexpr std::size_t kMostForExactTest = 60;

double mean(std::span<const double> values) {
  return std::accumulate(values.begin(), values.end(), 0.0) / static_cast<double>(values.size());
}

// Twice each value's rank among `sorted`, which is whole even where ties share theirs.
std::vector<int> double_ranks(std::span<const double> values, const std::vector<double>& sorted) {
  std::vector<int> ranks;
  for (const double value : values) {
    const auto [low, high] = std::equal_range(sorted.begin(), sorted.end(), value);
    ranks.push_back(static_cast<int>((low - sorted.begin()) + (high - sorted.begin()) + 1));
  }
  return ranks;
}

// The share of all choices of `count` ranks whose sum is at least `distance` from `centre`.
double share_as_extreme(const std::vector<int>& ranks, std::size_t count, double centre, double distance) {
  const int total = std::accumulate(ranks.begin(), ranks.end(), 0);
  std::vector subsets(count + 1, std::vector<double>(total + 1));  // by how many are chosen, then by their sum
  subsets[0][0] = 1;
  for (const int rank : ranks) {
    for (std::size_t chosen = count; chosen > 0; --chosen) {
      for (int sum = rank; sum <= total; ++sum) subsets[chosen][sum] += subsets[chosen - 1][sum - rank];
    }
  }
  double extreme = 0;
  for (int sum = 0; sum <= total; ++sum) extreme += std::abs(sum - centre) >= distance ? subsets[count][sum] : 0;
  return extreme / std::accumulate(subsets[count].begin(), subsets[count].end(), 0.0);
}

}  // namespace

double quantile(std::vector<double> samples, double fraction) {
  std::ranges::sort(samples);
  const double position = fraction * static_cast<double>(samples.size() - 1);
  const auto below = static_cast<std::size_t>(position);
  return std::lerp(samples[below], samples[std::min(below + 1, samples.size() - 1)], position - std::floor(position));
}

double median(std::vector<double> samples) { return quantile(std::move(samples), 0.5); }

double standard_deviation(std::span<const double> samples) {
  if (samples.size() < 2) return 0;
  const double centre = mean(samples);
  double squares = 0;
  for (const double sample : samples) squares += (sample - centre) * (sample - centre);
  return std::sqrt(squares / static_cast<double>(samples.size() - 1));
}

double geometric_mean(std::span<const double> values) {
  double logarithms = 0;
  for (const double value : values) logarithms += std::log(value);
  return std::exp(logarithms / static_cast<double>(values.size()));
}

double Estimate::margin(double risk) const {
  constexpr double kAsGoodAsEndless = 1000;
  const int degrees = static_cast<int>(std::min(freedom + 1e-9, kAsGoodAsEndless));
  if (degrees < 1) return HUGE_VAL;
  return standard_error * boost::math::quantile(boost::math::complement(boost::math::students_t(degrees), risk / 2));
}

Estimate estimate_centre(std::vector<double> samples) {
  std::ranges::sort(samples);
  const std::size_t cut = samples.size() / 5;
  const std::span<const double> kept = std::span(samples).subspan(cut, samples.size() - 2 * cut);
  // The spread of a trimmed mean follows from that of the winsorised sample.
  for (double& sample : samples) sample = std::clamp(sample, kept.front(), kept.back());
  const auto count = static_cast<double>(kept.size());
  const double scale = static_cast<double>(samples.size() - 1) / (count * std::max(count - 1, 1.0));
  return {mean(kept), standard_deviation(samples) * std::sqrt(scale), count - 1};
}

Estimate difference(const Estimate& first, const Estimate& second) {
  const double one = first.standard_error * first.standard_error;
  const double other = second.standard_error * second.standard_error;
  double freedom = std::min(first.freedom, second.freedom);
  if (freedom > 0 && one + other > 0) {
    freedom = std::pow(one + other, 2) / (one * one / first.freedom + other * other / second.freedom);
  }
  return {second.centre - first.centre, std::sqrt(one + other), freedom};
}

std::array<double, 2> share_interval(long hits, long trials) {
  constexpr double kZ = 1.959964;
  const auto n = static_cast<double>(trials);
  const auto k = static_cast<double>(hits);
  const double centre = (k + kZ * kZ / 2) / (n + kZ * kZ);
  const double margin = kZ * std::sqrt(k * (n - k) / n + kZ * kZ / 4) / (n + kZ * kZ);
  return {hits == 0 ? 0 : centre - margin, hits == trials ? 1 : centre + margin};
}

double rank_test(std::span<const double> first, std::span<const double> second) {
  std::vector<double> all(first.begin(), first.end());
  all.insert(all.end(), second.begin(), second.end());
  std::ranges::sort(all);
  const std::vector<int> ranks = double_ranks(all, all);
  const std::vector<int> own = double_ranks(first, all);
  const auto n = static_cast<double>(first.size());
  const auto m = static_cast<double>(second.size());
  const double centre = n * (n + m + 1);
  const double distance = std::abs(std::accumulate(own.begin(), own.end(), 0.0) - centre);
  if (all.size() <= kMostForExactTest) return share_as_extreme(ranks, first.size(), centre, distance);

  const double spread =
      standard_deviation(std::vector<double>(ranks.begin(), ranks.end())) * std::sqrt(n * m / (n + m));
  return distance <= 1 ? 1 : std::erfc((distance - 1) / spread / std::sqrt(2.0));
}

}  // namespace ridge
