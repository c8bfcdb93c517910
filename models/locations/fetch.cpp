#include "models/locations/fetch.h"

#include <fmt/format.h>

#include <algorithm>
#include <cctype>

#include "models/formats/common/format.h"
#include "models/formats/registry.h"
#include "models/locations/mirror.h"
#include "models/locations/sha256.h"
#include "models/zoo/zoo.h"
#include "support/io/scratch.h"
#include "support/text.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

void check_digest(const std::string& shown, const std::string& actual, const std::string& expected) {
  if (expected.empty() || actual == expected) return;
  fail("the SHA-256 of '{}' is {}, and --sha256 gives {}", shown, actual, expected);
}

void check_local_digest(const Path& file, const std::string& expected) {
  if (!expected.empty()) check_digest(file, sha256_of_file(file), expected);
}

[[noreturn]] void fail_without_weights(const Location& model) {
  fail("--sha256 gives a digest for weights, and '{}' has none beside it; name them with --weights", model.text());
}

// Runs `action`, which reads a copy at `path`, so that its errors name the original.
template <class Action>
decltype(auto) reading_copy(const Path& path, const std::string& origin, Action&& action) {
  try {
    return action();
  } catch (const InputError& error) {
    std::string message = error.what();
    const std::size_t at = message.find(path.string());
    if (at == std::string::npos) fail("{}: {}", origin, message);
    throw InputError(message.replace(at, path.string().size(), origin));
  }
}

// A download under its own name, which readers go by, alone in a temporary folder.
class NamedLink {
 public:
  NamedLink(const Path& file, const Path& name) : path_(folder_.path() / name) { fs::create_symlink(file, path_); }

  const Path& path() const { return path_; }

 private:
  ScratchFolder folder_;
  Path path_;
};

bool loads_alone(const Path& structure, const std::string& format) {
  try {
    read_model_file(structure, {.sizes = {.image_if_open = {{224, 224}}}, .format = format});
    return true;
  } catch (const InputError&) {
    return false;
  }
}

// What else a structure needs, by paths from its folder.
struct Needs {
  bool weights = true;
  std::vector<std::string> weights_beside;  // the first that exists
  std::vector<std::string> companions;
};

Needs find_needs(const Mirror::Copy& structure, const Path& name, const FetchRequest& request) {
  const NamedLink link(structure.path, name);
  return reading_copy(link.path(), structure.origin, [&] {
    const Format& format = find_format(link.path(), request.format);
    // A file that is named as weights may load alone, but is meant to follow a structure beside it.
    const bool is_structure =
        lower_case(name.extension().string()) != format.weights_extension || !name.has_extension();
    if (!request.needs_weights && is_structure && loads_alone(link.path(), request.format)) {
      return Needs{.weights = false};
    }
    Needs needs;
    if (format.companions != nullptr) needs.companions = format.companions(link.path());
    if (request.weights || format.weights_extension.empty()) return needs;
    std::string extension(format.weights_extension);
    needs.weights_beside.push_back(name.stem().string() + extension);
    if (name.extension() != lower_case(name.extension().string())) {
      std::ranges::transform(extension, extension.begin(), [](char letter) { return std::toupper(letter); });
      needs.weights_beside.push_back(name.stem().string() + extension);
    }
    std::erase(needs.weights_beside, name.string());
    return needs;
  });
}

// The name of the model's main file: the location's own, or that of one inside it if it is a folder.
Path fetch_structure(Mirror& mirror, const FetchRequest& request) {
  Path own = request.model.file_name();
  if (!own.empty() && mirror.fetch(own)) return own;
  for (const Format& format : formats()) {
    if (!request.format.empty() && format.name != lower_case(request.format)) continue;
    for (const std::string_view name : format.files_in_folder) {
      if (mirror.fetch(own / name)) return own / name;
    }
  }
  fail("cannot fetch '{}': {}, as a file or as a model's folder", request.model.text(),
       request.model.is_http() ? "it is not found (HTTP 404)" : "it is not found");
}

// Returns whether the server has the file.
bool fetch_data(Mirror& mirror, const std::string& name, const std::string& sha256) {
  const std::optional<Mirror::Copy> copy = mirror.fetch(name);
  if (!copy) return false;
  reading_copy(copy->path, copy->origin, [&] { check_downloaded(copy->path); });
  check_digest(copy->origin, copy->sha256, sha256);
  return true;
}

Path fetch_named_weights(const FetchRequest& request) {
  const Location& location = *request.weights;
  Mirror mirror(location, request.limits);
  const std::string name = location.file_name();
  if (name.empty() || !fetch_data(mirror, name, request.weights_sha256)) {
    fail("cannot fetch '{}': no such file is found", location.text());
  }
  mirror.commit();
  return mirror.path(name);
}

std::string locate_named_weights(const FetchRequest& request) {
  if (!request.weights) return "";
  if (request.weights->is_remote()) return fetch_named_weights(request);
  check_local_digest(request.weights->path, request.weights_sha256);
  return request.weights->path;
}

LocalModel fetch_remote_model(const FetchRequest& request) {
  Mirror mirror(request.model, request.limits);
  const Path name = fetch_structure(mirror, request);
  const Mirror::Copy structure = *mirror.fetch(name);
  check_digest(structure.origin, structure.sha256, request.model_sha256);
  const Needs needs = find_needs(structure, name.filename(), request);

  const bool has_weights = std::ranges::any_of(needs.weights_beside, [&](const std::string& weights) {
    return fetch_data(mirror, name.parent_path() / weights, request.weights_sha256);
  });
  if (needs.weights && !has_weights && !request.weights && !request.weights_sha256.empty()) {
    fail_without_weights(request.model);
  }
  for (const Path companion : needs.companions) {
    // A ".." that leads out of the folder stays in the name, where the mirror refuses it.
    fetch_data(mirror, name.parent_path() / companion.lexically_normal(), "");
  }
  const std::string weights = needs.weights ? locate_named_weights(request) : "";
  mirror.commit();
  return {mirror.path(name), weights, request.model.text()};
}

LocalModel check_local_model(const FetchRequest& request) {
  const std::string& source = request.model.path;
  if (find_in_zoo(source) != nullptr) {
    if (!request.model_sha256.empty()) fail("--sha256 needs a model file; '{}' is in the zoo", source);
    return {source, request.weights ? request.weights->text() : ""};  // load_model refuses weights
  }
  check_local_digest(source, request.model_sha256);
  if (!request.weights && !request.weights_sha256.empty()) {
    const std::string_view extension = find_format(source, request.format).weights_extension;
    const std::optional<Path> beside = extension.empty() ? std::nullopt : find_weights(source, extension, {});
    if (!beside) fail_without_weights(request.model);
    check_local_digest(*beside, request.weights_sha256);
  }
  const bool spared =
      request.weights && request.weights->is_remote() && !request.needs_weights && loads_alone(source, request.format);
  return {source, spared ? "" : locate_named_weights(request)};
}

}  // namespace

LocalModel fetch_model(const FetchRequest& request) {
  if (!request.format.empty()) find_named(formats(), "format", request.format);
  return request.model.is_remote() ? fetch_remote_model(request) : check_local_model(request);
}

}  // namespace ridge
