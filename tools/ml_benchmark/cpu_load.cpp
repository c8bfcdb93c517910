#include "tools/ml_benchmark/cpu_load.h"

#include <fmt/format.h>

#include <algorithm>
#include <fstream>

#include "support/cli/table.h"
#include "support/text.h"

namespace ridge::ml_benchmark {

CpuLoad::CpuLoad(std::vector<int> cpus) : cpus_(std::move(cpus)) {
  std::ranges::sort(cpus_);
  last_ = read_ticks();
  sampler_ = std::jthread([this](const std::stop_token& stop) {
    constexpr std::chrono::milliseconds kInterval(200);  // the system counts in ticks of 10 ms
    std::unique_lock lock(mutex_);
    while (!never_.wait_for(lock, stop, kInterval, [&] { return stop.stop_requested(); })) sample();
  });
}

void CpuLoad::end_row(const std::string& name) {
  const std::lock_guard lock(mutex_);
  if (waiting_.empty()) sample();
  for (const auto& [seconds, percents] : waiting_) {
    TableRow cells = {fmt::format("{:.2f}", seconds), name};
    for (const double percent : percents) cells.push_back(fmt::format("{:.0f}", percent));
    lines_ += csv_line(cells);
  }
  waiting_.clear();
}

std::string CpuLoad::csv() const {
  const std::lock_guard lock(mutex_);
  return fmt::format("seconds,row,cpu{}\n{}", fmt::join(cpus_, ",cpu"), lines_);
}

// A line is "cpuN user nice system idle iowait irq softirq steal ...".
std::vector<CpuLoad::Ticks> CpuLoad::read_ticks() const {
  constexpr std::size_t kIdle = 4;
  constexpr std::size_t kWaiting = 5;
  constexpr std::size_t kSteal = 8;
  std::vector<Ticks> ticks(cpus_.size());
  std::ifstream file("/proc/stat");
  for (std::string line; std::getline(file, line) && line.starts_with("cpu");) {
    const std::vector<std::string_view> fields = words(line);
    const auto cpu = std::ranges::find(cpus_, parse_number<int>(fields[0].substr(3)).value_or(-1));
    for (std::size_t i = 1; cpu != cpus_.end() && i <= kSteal && i < fields.size(); ++i) {
      Ticks& own = ticks[cpu - cpus_.begin()];
      const Index count = parse_number<Index>(fields[i]).value_or(0);
      own.all += count;
      if (i != kIdle && i != kWaiting) own.busy += count;
    }
  }
  return ticks;
}

void CpuLoad::sample() {
  const std::vector<Ticks> now = read_ticks();
  std::vector<double> percents;
  for (std::size_t i = 0; i < now.size(); ++i) {
    if (now[i].all == last_[i].all) return;  // too soon to tell
    percents.push_back(100.0 * static_cast<double>(now[i].busy - last_[i].busy) /
                       static_cast<double>(now[i].all - last_[i].all));
  }
  waiting_.emplace_back(clock_.seconds(), percents);
  last_ = now;
}

}  // namespace ridge::ml_benchmark
