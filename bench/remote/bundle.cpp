#include "bench/remote/bundle.h"

#include "models/loading.h"
#include "support/io/hash.h"

namespace ridge {
namespace {

Path plain_path(const Path& path) { return std::filesystem::absolute(path).lexically_normal(); }

Path common_folder(const std::set<Path>& paths) {
  Path folder = paths.begin()->parent_path();
  for (const Path& path : paths) {
    while (*path.parent_path().lexically_relative(folder).begin() == "..") folder = folder.parent_path();
  }
  return folder;
}

}  // namespace

std::string Bundle::add_folder(const FolderContents& contents) {
  std::string listing;
  for (const auto& [name, file] : contents) listing += hash_text(name) + hash_text(read_file(file));
  return folders_.try_emplace(hash_text(listing), contents).first->first;
}

std::string Bundle::add_file(const Path& file) { return Path(add_folder({{file.filename(), file}})) / file.filename(); }

LocalModel Bundle::add_model(const LocalModel& model, ModelOptions options) {
  if (!model.weights.empty()) options.weights = model.weights;
  const auto load = [&] { model.naming_origin([&] { return load_model(model.source, options); }); };
  return add_model_files(model, files_read_by(load));
}

LocalModel Bundle::add_model_files(const LocalModel& model, const std::set<Path>& own_files) {
  std::set<Path> files;
  for (const Path& file : own_files) files.insert(plain_path(file));
  if (files.empty()) return model;
  const Path folder = common_folder(files);
  FolderContents contents;
  for (const Path& file : files) contents[file.lexically_relative(folder)] = file;
  const Path there = add_folder(contents);
  const auto moved = [&](const std::string& path) {
    return path.empty() ? "" : (there / plain_path(path).lexically_relative(folder)).string();
  };
  return {moved(model.source), moved(model.weights)};
}

}  // namespace ridge
