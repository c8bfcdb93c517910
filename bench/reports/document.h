#pragma once

#include <set>
#include <string>
#include <vector>

#include "support/json_output.h"

namespace ridge {

// The context's name for a machine that was reached by --target, or that stands beside others in a report.
inline constexpr const char* kMachineKey = "machine";

// The rows of one machine, as Google Benchmark wrote them, for joining and writing again.
struct Document {
  Json context = Json::object();
  Json entries = Json::array();

  // Empty if the context lacks it.
  std::string fact(const std::string& key) const;
  // Those that have a time, and no error in any repetition.
  std::set<std::string> timed_rows() const;
  void drop_untimed_rows();
  // Takes in more rows of the same machine. A row that both have is kept once, with a time if either has one.
  void append(const Document& other);
};

// One for each machine in a report. Throws InputError.
std::vector<Document> parse_documents(std::string_view text);

// With several machines, each must have a name: their contexts go under "machines", and each row's name says its own.
Json join_documents(const std::vector<Document>& machines);

}  // namespace ridge
