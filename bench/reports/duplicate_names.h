#pragma once

#include <string>
#include <utility>
#include <vector>

// Google Benchmark lets a program register several benchmarks under one name.
namespace ridge {

// What an entry of a report says about the benchmark that it belongs to.
struct EntryOrigin {
  // `aggregate` is empty for a repetition.
  template <class Json>
  EntryOrigin(const Json& entry, std::string name, const std::string& aggregate)
      : benchmark(std::move(name)),
        position(entry.value("family_index", -1L), entry.value("per_family_instance_index", -1L)),
        part(aggregate.empty() && entry.contains("repetition_index") ? entry["repetition_index"].dump() : aggregate) {}

  std::string benchmark;
  std::pair<long, long> position;  // in the order of registration; negative in older reports
  std::string part;                // which repetition or aggregate; empty if it does not say
};

// For each entry: which of the benchmarks of its name it belongs to, from 0, in the order of their registration.
std::vector<std::size_t> number_duplicates(const std::vector<EntryOrigin>& entries);

// "NAME" for the first, "NAME #2" for the second.
std::string numbered_name(const std::string& name, std::size_t number);

}  // namespace ridge
