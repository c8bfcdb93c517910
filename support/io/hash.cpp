#include "support/io/hash.h"

#include <fmt/core.h>
#include <xxhash.h>

namespace ridge {

std::string hash_text(std::string_view bytes) {
  return fmt::format("{:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

}  // namespace ridge
