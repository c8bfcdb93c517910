#include "tools/ridge/data/labels.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <map>
#include <optional>
#include <set>

#include "support/error.h"
#include "support/io/npy.h"
#include "support/text.h"

namespace ridge {
namespace {

// A label as the user wrote it: a number, or the name of a class.
struct Label {
  std::string text;
  Path file;  // that says so
};
using Labels = std::vector<Label>;

// In any letter case.
std::optional<Path> find_list(const Path& folder, std::string_view stem) {
  std::set<Path> found;
  for (const Path& file : std::filesystem::directory_iterator(folder.empty() ? "." : folder)) {
    if (lower_case(file.stem().string()) == stem && has_extension(file, {".txt", ".csv", ".tsv"})) found.insert(file);
  }
  if (found.size() > 1)
    fail("there are both '{}' and '{}'; keep one", found.begin()->string(), found.rbegin()->string());
  return found.empty() ? std::nullopt : std::optional(*found.begin());
}

std::vector<std::string> read_lines(const Path& file) {
  std::string text = read_text(file);
  if (text.find('\0') != std::string::npos) fail("'{}' is not text in UTF-8; save it so", file.string());
  std::ranges::replace(text, '\r', '\n');
  std::vector<std::string> lines;
  for (const std::string_view line : split(text, '\n')) {
    if (!trim(line).empty() && !trim(line).starts_with('#')) lines.emplace_back(trim(line));
  }
  return lines;
}

std::string unquoted(std::string_view field) {
  field = trim(field);
  return std::string(field.size() > 1 && field.front() == '"' && field.back() == '"' ? field.substr(1, field.size() - 2)
                                                                                     : field);
}

bool is_number(const std::string& text) { return parse_number<double>(text).has_value(); }

Labels labels_of_array(const Tensor& array, const Path& file) {
  if (array.shape.size() > 1 && array.shape[0] != std::ssize(array.values)) {
    fail("'{}': its labels are {}; save one class number for each sample", file.string(), shape_text(array.shape));
  }
  Labels labels;
  for (const float value : array.values) labels.push_back({fmt::format("{}", value), file});
  return labels;
}

class LabelFinder {
 public:
  LabelFinder(const DataFiles& files, const DataSet& data) : files_(files), data_(data) {}

  Labels find(const std::string& named) {
    if (const std::optional<Path> classes = find_list(files_.root, "classes")) class_names_ = read_lines(*classes);
    if (has_extension(named, {".npy"})) return in_order(labels_of_array(read_npy(named), named));
    const std::optional<Path> list = named.empty() ? find_list(files_.root, "labels") : Path(named);
    Labels labels = list ? from_list(*list) : Labels();
    if (labels.empty()) labels = from_arrays();
    return labels.empty() ? from_folders() : labels;
  }

  const std::vector<std::string>& class_names() const { return class_names_; }

 private:
  Path relative(const Path& file) const { return files_.root.empty() ? file : file.lexically_relative(files_.root); }

  // Empty if the list is one of class names.
  Labels from_list(const Path& file) {
    std::vector<std::string> lines = read_lines(file);
    if (lines.empty()) fail("'{}' is empty", file.string());
    if (Labels labels = by_file_name(lines, file); !labels.empty()) return labels;
    const bool are_numbers = std::all_of(lines.begin() + 1, lines.end(), is_number) && is_number(lines.back());
    if (are_numbers && !is_number(lines[0])) lines.erase(lines.begin());  // a heading
    if (!are_numbers && class_names_.empty() && std::set(lines.begin(), lines.end()).size() == lines.size()) {
      if (from_arrays().empty() && from_folders().empty()) {
        fail("'{}' names none of the data's files, and is not a list of numbers; --labels=none ignores it",
             file.string());
      }
      class_names_ = std::move(lines);
      return {};
    }
    Labels labels;
    for (const std::string& line : lines) labels.push_back({unquoted(line), file});
    return in_order(std::move(labels));
  }

  // The sources by each name that a list may give them, in lower case. A name that several have stands for none.
  std::map<std::string, std::optional<std::size_t>> sources_by_name() const {
    std::map<std::string, std::optional<std::size_t>> sources;
    for (std::size_t i = 0; i < data_.sources.size(); ++i) {
      const Path path = relative(data_.sources[i].file);
      for (const Path& name : {path, path.filename(), path.stem()}) {
        const auto place = sources.try_emplace(lower_case(name.string()), i).first;
        if (place->second != i) place->second.reset();
      }
    }
    return sources;
  }

  // Lines such as "cat.png 281". Those that name no file of the data, such as a heading, are passed over.
  Labels by_file_name(const std::vector<std::string>& lines, const Path& list) const {
    const auto sources = sources_by_name();
    std::map<std::size_t, std::string> texts;
    for (const std::string& line : lines) {
      // A name and a label may both have spaces, so each separator is tried.
      for (std::size_t end = 0; (end = line.find_first_of(",;\t ", end + 1)) != std::string::npos;) {
        std::string name = lower_case(unquoted(line.substr(0, end)));
        std::ranges::replace(name, '\\', '/');
        auto source = sources.find(Path(name).lexically_normal());
        if (source == sources.end()) source = sources.find(Path(name).filename());
        if (source == sources.end() || !source->second) continue;
        const std::string text = unquoted(line.substr(std::min(line.find_first_not_of(",;\t ", end), line.size())));
        if (texts.try_emplace(*source->second, text).first->second != text)
          fail("'{}' gives '{}' two labels", list.string(), name);
        break;
      }
    }
    Labels labels;
    for (std::size_t i = 0; i < data_.sources.size() && !texts.empty(); ++i) {
      if (!texts.contains(i)) fail("'{}' has no label for '{}'", list.string(), data_.sources[i].file.string());
      labels.insert(labels.end(), data_.sources[i].samples, {texts[i], list});
    }
    return labels;
  }

  // For labels that name no files, and belong to these sources.
  static Labels in_order(Labels labels, std::span<const DataSet::Source> sources) {
    Index count = 0;
    for (const DataSet::Source& source : sources) count += source.samples;
    const std::string file = labels.at(0).file;
    if (std::ssize(labels) != count)
      fail("'{}' has {} for {}", file, counted(std::ssize(labels), "label"), counted(count, "sample"));
    const auto unordered = std::ranges::adjacent_find(sources, [](const auto& one, const auto& next) {
      return one.file.parent_path() == next.file.parent_path() && strverscmp(one.file.c_str(), next.file.c_str()) > 0;
    });
    if (unordered != sources.end()) {
      fail("'{}' names no files, and '{}' may come before or after '{}'; start each line with its file's name", file,
           unordered[0].file.filename().string(), unordered[1].file.filename().string());
    }
    return labels;
  }

  Labels in_order(Labels labels) const { return in_order(std::move(labels), data_.sources); }

  static Labels in_archive(const Path& file) {
    for (const auto& [name, bytes] :
         has_extension(file, {".npz"}) ? read_npz(file) : std::map<std::string, std::string>()) {
      const std::string_view array = bytes;
      if (is_name_of_labels(name))
        return labels_of_array(within(file.string(), [&] { return parse_npy(array); }), file);
    }
    return {};
  }

  // A .npz file has its own, and labels.npy has those of the samples in its folder and below.
  Labels from_arrays() const {
    std::map<Path, Path> arrays;  // by folder
    for (const Path& file : files_.files) {
      const bool is_input = std::ranges::count(data_.input_names, file.stem().string()) > 0;
      if (has_extension(file, {".npy"}) && is_name_of_labels(file.stem().string()) && !is_input) {
        arrays[relative(file).parent_path()] = file;
      }
    }
    if (arrays.contains("")) return in_order(labels_of_array(read_npy(arrays[""]), arrays[""]));
    Labels all;
    std::optional<Path> unlabelled;
    for (std::span rest = data_.sources; !rest.empty();) {
      const Path folder = relative(rest[0].file).parent_path();
      std::size_t count = 1;
      while (arrays.contains(folder) && count < rest.size() && relative(rest[count].file).parent_path() == folder)
        ++count;
      Labels labels = arrays.contains(folder) ? labels_of_array(read_npy(arrays[folder]), arrays[folder])
                                              : in_archive(rest[0].file);
      if (labels.empty()) unlabelled = rest[0].file;
      if (!labels.empty()) std::ranges::move(in_order(std::move(labels), rest.first(count)), std::back_inserter(all));
      rest = rest.subspan(count);
    }
    if (unlabelled && !all.empty()) fail("'{}' has no labels, and other files have", unlabelled->string());
    return all;
  }

  // For a model of several inputs, a folder is a sample.
  Labels from_folders() const {
    Labels labels;
    std::set<std::string> names;
    std::optional<Path> outside;
    for (const DataSet::Source& source : data_.sources) {
      Path inside = relative(source.file).parent_path();
      if (data_.input_names.size() > 1 && !has_extension(source.file, {".npz"})) inside = inside.parent_path();
      if (inside.empty()) outside = source.file;
      if (inside.empty()) continue;
      names.insert(*inside.begin());
      labels.insert(labels.end(), source.samples, {*inside.begin(), files_.root / *inside.begin()});
    }
    if (names.empty() || (names.size() == 1 && !is_number(*names.begin()) && class_names_.empty())) return {};
    if (outside)
      fail("'{}' is in no class's folder, and other files are; --labels=none ignores the folders", outside->string());
    return labels;
  }

  const DataFiles& files_;
  const DataSet& data_;
  std::vector<std::string> class_names_;
};

// A line of the list may go on after the name, as in "n01440764 tench".
std::map<std::string, Index> numbers_of_names(const std::vector<std::string>& class_names) {
  std::map<std::string, Index> numbers;
  for (Index i = 0; i < std::ssize(class_names); ++i) numbers.emplace(lower_case(unquoted(class_names[i])), i);
  for (Index i = 0; i < std::ssize(class_names); ++i) {
    numbers.emplace(lower_case(class_names[i].substr(0, class_names[i].find_first_of(",;\t "))), i);
  }
  return numbers;
}

// With no list, names are numbered in their sorted order, as torchvision and Keras do.
std::vector<std::string> sorted_names(const Labels& labels, Index classes) {
  std::set<std::string> names;
  for (const Label& label : labels) names.insert(label.text);
  if (std::ssize(names) != classes) {
    fail(
        "the data has {} classes, such as '{}', and the model has {}; list the model's in classes.txt, or give "
        "--labels=none",
        names.size(), *names.begin(), classes);
  }
  return {names.begin(), names.end()};
}

}  // namespace

std::vector<Index> read_labels(const DataFiles& files, const DataSet& data, const LabelSettings& settings,
                               Index classes) {
  if (lower_case(settings.file) == "none") return {};
  LabelFinder finder(files, data);
  const Labels labels = finder.find(settings.file);
  const bool are_numbers = std::ranges::all_of(labels, is_number, &Label::text);
  const bool needs_order = !are_numbers && finder.class_names().empty();
  const std::map<std::string, Index> numbers =
      numbers_of_names(needs_order ? sorted_names(labels, classes - settings.offset) : finder.class_names());
  std::vector<Index> all;
  for (const auto& [text, file] : labels) {
    const auto named = numbers.find(lower_case(text));
    if (!are_numbers && named == numbers.end())
      fail("'{}': the class '{}' is not in the list of classes", file.string(), text);
    const double number = are_numbers ? parse_number<double>(text).value() : static_cast<double>(named->second);
    if (number != std::floor(number) || number < 0 || number >= static_cast<double>(classes - settings.offset)) {
      fail("'{}': the label {} is out of range, since the model's classes are 0 to {}", file.string(), text,
           classes - settings.offset - 1);
    }
    all.push_back(static_cast<Index>(number) + settings.offset);
  }
  return all;
}

}  // namespace ridge
