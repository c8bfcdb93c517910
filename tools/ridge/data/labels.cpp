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

constexpr const char* kSeparators = ",;\t ";

// From the rest of a line, which starts with the separator after a file's name. Of several columns, the label is the
// one that is a number.
std::string label_in(const std::string& rest, const Path& list) {
  const std::string_view trimmed = trim(rest);
  const char separator =
      rest.find('\t') != std::string::npos ? '\t' : (trimmed.find_first_of(",;") == 0 ? trimmed[0] : ' ');
  std::vector<std::string> columns;
  for (const std::string_view column : split(rest, separator)) {
    if (!trim(column).empty()) columns.push_back(unquoted(column));
  }
  const Index numbers = std::ranges::count_if(columns, is_number);
  if (numbers == 1) return *std::ranges::find_if(columns, is_number);
  if (columns.size() == 1) return columns[0];
  const std::string_view whole =
      trim(std::string_view(rest).substr(std::min(rest.find_first_not_of(kSeparators), rest.size())));
  if (numbers == 0 && !whole.empty() &&
      (separator == ' ' || (whole.front() == '"' && std::ranges::count(whole, '"') == 2)))
    return unquoted(whole);
  fail("'{}': it is not clear which is the label in '{}'; keep one column after the file's name", list.string(), whole);
}

class LabelFinder {
 public:
  // A list of the model's classes has from `least_classes` to `most_classes` lines.
  LabelFinder(const DataFiles& files, const DataSet& data, Index least_classes, Index most_classes)
      : files_(files), data_(data), least_classes_(least_classes), most_classes_(most_classes) {}

  Labels find(const std::string& named) {
    if (const std::optional<Path> classes = find_list(files_.root, "classes")) {
      class_names_ = read_lines(*classes);
      if (!may_be_classes(class_names_)) {
        fail("'{}' has {}, and the model has {} classes", classes->string(), counted(std::ssize(class_names_), "line"),
             most_classes_);
      }
    }
    if (has_extension(named, {".npy"})) return in_order(labels_of_array(read_npy(named), named));
    Labels labels = named.empty() ? from_arrays() : Labels();
    const std::optional<Path> list = named.empty() ? find_list(files_.root, "labels") : Path(named);
    if (labels.empty() && list) labels = from_list(*list);
    if (labels.empty() && !named.empty()) labels = from_arrays();
    return labels.empty() ? from_folders() : labels;
  }

  const std::vector<std::string>& class_names() const { return class_names_; }

 private:
  Path relative(const Path& file) const { return files_.root.empty() ? file : file.lexically_relative(files_.root); }

  bool may_be_classes(const std::vector<std::string>& lines) const {
    return std::ssize(lines) == least_classes_ || std::ssize(lines) == most_classes_;
  }

  // Empty if the list is one of class names.
  Labels from_list(const Path& file) {
    std::vector<std::string> lines = read_lines(file);
    if (lines.empty()) fail("'{}' is empty", file.string());
    if (Labels labels = by_file_name(lines, file); !labels.empty()) return labels;
    const bool are_numbers = std::all_of(lines.begin() + 1, lines.end(), is_number) && is_number(lines.back());
    if (are_numbers && !is_number(lines[0])) lines.erase(lines.begin());  // a heading
    const bool are_distinct = std::set(lines.begin(), lines.end()).size() == lines.size();
    if (!are_numbers && may_be_classes(lines) && (are_distinct || std::ssize(lines) != data_.samples.count)) {
      if (class_names_.empty()) class_names_ = std::move(lines);
      return {};
    }
    if (!are_numbers && std::ssize(lines) != data_.samples.count) {
      fail(
          "'{}' names none of the data's files, and has a line neither for each sample nor for each class; "
          "--labels=none ignores it",
          file.string());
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
      // A name and a label may both have spaces, so each separator is tried, from the last.
      for (std::size_t end = line.size();
           end > 0 && (end = line.find_last_of(kSeparators, end - 1)) != std::string::npos;) {
        std::string name = lower_case(unquoted(line.substr(0, end)));
        std::ranges::replace(name, '\\', '/');
        auto source = sources.find(Path(name).lexically_normal());
        if (source == sources.end()) source = sources.find(Path(name).filename());
        if (source == sources.end() || !source->second) continue;
        const std::string text = label_in(line.substr(end), list);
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
  Labels in_order(Labels labels, std::span<const DataSet::Source> sources) const {
    Index count = 0;
    for (const DataSet::Source& source : sources) count += source.samples;
    const std::string file = labels.at(0).file;
    if (std::ssize(labels) != count)
      fail("'{}' has {} for {}", file, counted(std::ssize(labels), "label"), counted(count, "sample"));
    const auto unordered = std::ranges::adjacent_find(
        sources, [](const auto& one, const auto& next) { return strverscmp(one.file.c_str(), next.file.c_str()) > 0; });
    if (unordered != sources.end()) {
      fail("'{}' names no files, and '{}' may come before or after '{}'; start each line with its file's name", file,
           relative(unordered[0].file).string(), relative(unordered[1].file).string());
    }
    return labels;
  }

  Labels in_order(Labels labels) const { return in_order(std::move(labels), data_.sources); }

  bool are_labels(const std::string& name) const {
    return is_name_of_labels(name) && std::ranges::count(data_.input_names, name) == 0;
  }

  Labels in_archive(const Path& file) const {
    for (const auto& [name, bytes] :
         has_extension(file, {".npz"}) ? read_npz(file) : std::map<std::string, std::string>()) {
      const std::string_view array = bytes;
      if (are_labels(name)) return labels_of_array(within(file.string(), [&] { return parse_npy(array); }), file);
    }
    return {};
  }

  // A .npz file has its own, and labels.npy has those of the samples in its folder and below.
  Labels from_arrays() const {
    std::map<Path, Path> arrays;  // by folder
    for (const Path& file : data_.label_files) arrays[relative(file).parent_path()] = file;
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

  // The folders of each source below those that all share. For a model of several inputs, the last is a sample.
  std::vector<std::vector<std::string>> folders_of_sources() const {
    std::vector<std::vector<std::string>> all;
    for (const DataSet::Source& source : data_.sources) {
      Path inside = relative(source.file).parent_path();
      if (data_.input_names.size() > 1 && !has_extension(source.file, {".npz"})) inside = inside.parent_path();
      all.emplace_back(inside.begin(), inside.end());
    }
    const auto is_below_first = [&](const auto& folders) { return folders.size() > 1 && folders[0] == all[0][0]; };
    while (all[0].size() > 1 && std::ranges::all_of(all, is_below_first)) {
      for (std::vector<std::string>& folders : all) folders.erase(folders.begin());
    }
    return all;
  }

  Labels from_folders() const {
    const std::vector<std::vector<std::string>> all = folders_of_sources();
    Labels labels;
    std::set<std::string> names;
    std::map<std::string, std::string> parents;  // of the subfolders
    std::optional<Path> outside;
    for (std::size_t i = 0; i < all.size(); ++i) {
      const std::vector<std::string>& folders = all[i];
      if (folders.empty()) {
        outside = data_.sources[i].file;
        continue;
      }
      const bool is_shared =
          folders.size() > 1 && parents.try_emplace(folders[1], folders[0]).first->second != folders[0];
      if (is_shared && lower_case(folders[1]) != "images") {
        fail(
            "both '{}' and '{}' have a folder '{}', so it is not clear which are the classes; name one of the two in "
            "--data",
            parents[folders[1]], folders[0], folders[1]);
      }
      names.insert(folders[0]);
      labels.insert(labels.end(), data_.sources[i].samples, {folders[0], data_.sources[i].file.parent_path()});
    }
    if (names.empty() || (names.size() == 1 && !is_number(*names.begin()) && class_names_.empty())) return {};
    if (outside)
      fail("'{}' is in no class's folder, and other files are; --labels=none ignores the folders", outside->string());
    return labels;
  }

  const DataFiles& files_;
  const DataSet& data_;
  Index least_classes_;
  Index most_classes_;
  std::vector<std::string> class_names_;
};

// The line of a list that has this class, if any has. A line may go on after the name, as in "n01440764 tench" or
// "tiger, Panthera tigris", and the closest kind of match decides.
std::optional<Index> find_class(const std::vector<std::string>& lines, const Label& label) {
  for (const char* ends : {"", ",;\t", kSeparators}) {
    for (const bool any_case : {false, true}) {
      const auto matches = [&](const std::string& line) {
        const std::string name = unquoted(line.substr(0, line.find_first_of(ends)));
        return any_case ? lower_case(name) == lower_case(label.text) : name == label.text;
      };
      const Index count = std::ranges::count_if(lines, matches);
      if (count > 1) fail("'{}': the list of classes has '{}' {} times", label.file.string(), label.text, count);
      if (count == 1) return std::ranges::find_if(lines, matches) - lines.begin();
    }
  }
  return std::nullopt;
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
  LabelFinder finder(files, data, classes - settings.offset, classes);
  const Labels labels = finder.find(settings.file);
  const bool are_numbers = std::ranges::all_of(labels, is_number, &Label::text);
  std::vector<std::string> names = finder.class_names();
  // Numbers are names too, if the list is one of numbers.
  if (are_numbers && !std::ranges::all_of(names, is_number)) names.clear();
  if (!are_numbers && names.empty()) names = sorted_names(labels, classes - settings.offset);
  const Index offset = names.empty() ? settings.offset : classes - std::ssize(names);

  const auto class_of = [&](const Label& label) {
    const std::optional<Index> line = find_class(names, label);
    if (!names.empty() && !line)
      fail("'{}': the class '{}' is not in the list of classes", label.file.string(), label.text);
    const double number = line ? static_cast<double>(*line) : parse_number<double>(label.text).value();
    if (number != std::floor(number) || number < 0 || number >= static_cast<double>(classes - offset)) {
      fail("'{}': the label {} is out of range, since the model's classes are 0 to {}", label.file.string(), label.text,
           classes - offset - 1);
    }
    return static_cast<Index>(number) + offset;
  };
  std::map<std::string, Index> known;
  std::vector<Index> all;
  for (const Label& label : labels) {
    if (!known.contains(label.text)) known[label.text] = class_of(label);
    all.push_back(known[label.text]);
  }
  return all;
}

}  // namespace ridge
