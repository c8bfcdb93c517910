#include "models/data/scalars.h"

#include <algorithm>

namespace ridge {

double scalar_result(const Binary& binary, double x, double y) {
  switch (binary.kind) {
    case Binary::add: return x + y;
    case Binary::subtract: return x - y;
    case Binary::multiply: return x * y;
    case Binary::divide: return x / y;
    case Binary::max: return std::max(x, y);
    case Binary::min: return std::min(x, y);
    default: return x < 0 ? x * y : x;
  }
}

double scalar_result(const Compare& compare, double x, double y) {
  switch (compare.kind) {
    case Compare::equal: return x == y;
    case Compare::not_equal: return x != y;
    case Compare::less: return x < y;
    case Compare::less_equal: return x <= y;
    case Compare::greater: return x > y;
    default: return x >= y;
  }
}

}  // namespace ridge
