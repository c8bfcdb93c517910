#include "models/formats/weight_guard.h"

#include <algorithm>

#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

bool has_extension(const Path& file, const std::vector<std::string_view>& extensions) {
  return std::ranges::count(extensions, lower_case(file.extension().string())) > 0;
}

// Reading every model in a folder is slow, so that is skipped for files that plainly hold no separate weights.
bool may_be_separate_weights(const Path& file) {
  return !has_extension(file, {".json", ".partial", ".html", ".md", ".csv", ".svg", ".onnx", ".tflite"});
}

// Caffe2's weights can be given for their model, and then name its structure.
bool is_init_net(const Path& file) {
  const std::string stem = lower_case(file.stem().string());
  return stem.find("init") != std::string::npos && stem.find("predict") == std::string::npos;
}

// The files that a reader would look for. There are none if this is no model.
std::vector<Path> files_needed_by(const Path& model) {
  const auto is_named_so = [&](const Format& format) { return has_extension(model, format.extensions); };
  if (std::error_code unseen; std::ranges::none_of(formats(), is_named_so) || !fs::is_regular_file(model, unseen)) {
    return {};
  }
  std::vector<Path> needed;
  try {
    const Format& format = find_format(model, "");
    if (format.name == "caffe2" && is_init_net(model)) return {};
    if (!format.weights_extension.empty()) {
      if (const std::optional<Path> weights = find_weights(model, format.weights_extension, {})) {
        needed.push_back(*weights);
      }
    } else if (format.companions != nullptr) {
      for (const std::string& name : format.companions(model)) needed.push_back(model.parent_path() / name);
    }
  } catch (const InputError&) {
    return {};
  }
  return needed;
}

}  // namespace

void check_no_model_needs(const std::vector<Path>& files) {
  std::set<Path> replaced;
  std::set<Path> folders;
  for (const Path& file : files) {
    const Path real = fs::canonical(file);
    replaced.insert(real);
    if (may_be_separate_weights(real)) {
      folders.insert({real.parent_path(), fs::canonical(fs::absolute(file).parent_path())});
    }
  }
  std::error_code unseen;
  for (const Path& folder : folders) {
    for (const Path& model : fs::directory_iterator(folder, unseen)) {
      if (replaced.contains(fs::canonical(model, unseen))) continue;
      for (const Path& needed : files_needed_by(model)) {
        if (!replaced.contains(fs::canonical(needed, unseen))) continue;
        fail("cannot write '{}': it belongs to the model '{}'", needed.string(), model.filename().string());
      }
    }
  }
}

}  // namespace ridge
