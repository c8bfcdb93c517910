#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "kernels/types/window.h"
#include "models/formats/gguf/types.h"
#include "support/io/files.h"

namespace ridge::gguf {

// All of a file but the values of its tensors.
class Header {
 public:
  struct Entry {
    ValueType type;
    Range bytes;        // of its type and its value, in the file
    double number = 0;  // or the length of an array
    std::string text;
  };

  struct StoredTensor {
    std::string name;
    Shape shape;  // with the adjacent elements last
    std::uint32_t type;
    Index offset;  // in the file
  };

  // Throws InputError if the file is cut short, or if anything that it says cannot be so.
  explicit Header(const Path& path);

  // These are empty if there is no such key, and throw InputError if it holds something else.
  std::optional<std::string> text(const std::string& key) const;
  std::optional<double> number(const std::string& key) const;
  std::optional<Index> count(const std::string& key) const;

  std::shared_ptr<const InputFile> file;
  std::map<std::string, Entry> entries;
  std::vector<StoredTensor> tensors;
};

}  // namespace ridge::gguf
