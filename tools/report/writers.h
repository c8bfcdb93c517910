#pragma once

#include <string>

#include "support/cli/table.h"
#include "tools/report/answer.h"

// The output formats of a report. Names from users' files stay text in each.
namespace ridge {

std::string write_page(const Results& results);      // HTML that needs nothing else
std::string write_markdown(const Results& results);  // for a pull request
std::string write_csv(const Results& results);       // a line for each benchmark of each report
std::string write_chart(const Results& results);     // SVG

// What the page and the Markdown share. Each has its headings first; where there is nothing to say, it has only those.
using Table = std::vector<TableRow>;
Table winners_table(const std::vector<Winner>& winners);
Table machines_table(const Results& results);  // the work that ran on several, with a column for each
Table changes_table(const Results& results);
Table absences_table(const Results& results);

}  // namespace ridge
