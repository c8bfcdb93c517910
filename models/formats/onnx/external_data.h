#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "support/io/files.h"

namespace ridge::onnx_format {

// Throws InputError unless this is a relative path that stays below the model's folder.
void check_location(const std::string& location);

// The files that hold a model's larger tensors. Each is opened once.
class ExternalData {
 public:
  ExternalData(Path model, std::optional<Path> chosen) : model_(std::move(model)), chosen_(std::move(chosen)) {}

  std::shared_ptr<const InputFile> open(const std::string& location);

 private:
  Path find(const std::string& location) const;

  Path model_;
  std::optional<Path> chosen_;
  std::map<std::string, std::shared_ptr<const InputFile>> files_;
};

}  // namespace ridge::onnx_format
