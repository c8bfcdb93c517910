#include "bench/networks/conditions.h"

#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr Index kMostStreams = 256;

double parse_rate(const std::string& text) {
  const double rate = parse_number<double>(text).value_or(0);
  if (rate >= 0.001 && rate <= 100'000) return rate;
  fail("--rate: '{}' is not a number of runs a second, from 0.001 to 100000", text);
}

}  // namespace

std::string Conditions::name_segments() const {
  return fmt::format("{}{}{}", cold ? "/cold:1" : "", rate ? fmt::format("/rate:{:g}", *rate) : "",
                     streams ? fmt::format("/streams:{}", *streams) : "");
}

void ConditionOptions::add_to(Command& command) {
  command.flag("--cold", cold_, "Empty the caches before each run");
  command.option("--rate", "N,M", rates_,
                 "Start this many runs a second, as a camera would, and time each from its scheduled start");
  command.option("--streams", "LIST", streams_, "Run this many instances at once, which share out the cores");
  command.option("--duration", "SECONDS", duration_, "Run each row for this long, and report how its time drifts");
}

std::vector<Conditions> ConditionOptions::expand() const {
  if (cold_ && !rates_.empty()) fail("--cold and --rate: emptying the caches would upset the schedule; choose one");
  Conditions shared{.cold = cold_};
  if (!duration_.empty()) shared.duration = parse_seconds("--duration", duration_);
  std::vector<std::optional<double>> rates(rates_.empty() ? 1 : 0);
  for (const std::string& text : parse_names("--rate", rates_)) rates.emplace_back(parse_rate(text));
  std::vector<Conditions> all;
  for (const std::optional<double> rate : rates) {
    shared.rate = rate;
    if (streams_.empty()) {
      all.push_back(shared);
      continue;
    }
    for (const Index count : parse_list("--streams", streams_, kMostStreams)) all.emplace_back(shared).streams = count;
  }
  return all;
}

}  // namespace ridge
