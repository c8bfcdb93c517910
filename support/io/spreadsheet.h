#pragma once

#include "support/text.h"

namespace ridge {

// Whether a spreadsheet may run this cell of a CSV file, even in quotes. An apostrophe before it keeps it text.
inline bool is_formula(std::string_view cell) {
  return (cell.find_first_of("\t\r") == 0 || trim(cell).find_first_of("=+-@") == 0) && !parse_number<double>(cell);
}

}  // namespace ridge
