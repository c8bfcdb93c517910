#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/io/json_output.h"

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
};

// The parts of one machine's report, taken in one by one. Each costs only its own size.
class GrowingDocument {
 public:
  // A row that is here already is kept once, with a time if either has one.
  void append(Document part);
  void set_fact(const std::string& key, Json value);

  bool empty() const { return facts_.empty() && rows_.empty(); }
  // Empty if no part had it.
  std::string fact(const std::string& key) const;
  const std::set<std::string>& timed_rows() const { return timed_rows_; }
  Document whole() const;

 private:
  std::vector<std::pair<std::string, Json>> facts_;
  std::map<std::string, std::size_t> fact_places_;
  std::vector<Json> rows_;  // the entries of each
  std::map<std::string, std::size_t> row_places_;
  std::set<std::string> timed_rows_;
};

// One for each machine in a report. Throws InputError.
std::vector<Document> parse_documents(std::string_view text);

// With several machines, each must have a name: their contexts go under "machines", and each row's name says its own.
Json join_documents(std::vector<Document> machines);

}  // namespace ridge
