#include "tools/compile/weights_file.h"

#include <fmt/core.h>

#include "support/io/hash.h"
#include "support/system/memory.h"

namespace ridge::compile {

WeightsFile::WeightsFile() : bytes_(kCacheLine, '\0') {}

Index WeightsFile::add(std::span<const std::byte> block) {
  const Index offset = size();
  bytes_.append(reinterpret_cast<const char*>(block.data()), block.size());
  bytes_.resize(round_up(size(), kCacheLine));
  return offset;
}

WeightsFile::Finished WeightsFile::finish() && {
  const std::string tag = fmt::format("ridge weights {} {}", kWeightsVersion, hash_text(bytes_));
  bytes_.replace(0, tag.size(), tag);
  std::string arguments = fmt::format("{}, \"{}\"", size(), tag);
  return {{"weights.bin", std::move(bytes_), true}, std::move(arguments)};
}

}  // namespace ridge::compile
