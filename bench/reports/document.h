#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "support/io/json_output.h"

namespace ridge {

// The context key that names the machine, if it was reached by --target or the report has several.
inline constexpr const char* kMachineKey = "machine";

// The rows of one machine, as Google Benchmark wrote them, for joining and writing again.
struct Document {
  Json context = Json::object();
  Json entries = Json::array();

  // Empty if the context lacks it.
  std::string context_value(const std::string& key) const;
  // The rows that have a time, and no error in any repetition.
  std::set<std::string> timed_rows() const;
  void drop_untimed_rows();
};

// Builds one machine's report from parts. Appending a part takes time in proportion to that part alone.
class DocumentBuilder {
 public:
  // A row that is here already is kept once, with a time if either has one.
  void append(Document part);
  void set_context_value(const std::string& key, Json value);

  bool empty() const { return context_.empty() && rows_.empty(); }
  // Empty if no part had it.
  std::string context_value(const std::string& key) const;
  const std::set<std::string>& timed_rows() const { return timed_rows_; }
  Document whole() const;

 private:
  std::vector<std::pair<std::string, Json>> context_;
  std::map<std::string, std::size_t> context_indices_;
  std::vector<Json> rows_;  // the entries of each
  std::map<std::string, std::size_t> row_indices_;
  std::set<std::string> timed_rows_;
};

// One for each machine in a report. Throws InputError.
std::vector<Document> parse_documents(std::string_view text);

// With several machines, each must have a name: their contexts go under "machines", and each row's name says its own.
Json join_documents(std::vector<Document> machines);

}  // namespace ridge
