#include "tools/ridge/common/calibration_files.h"

#include <algorithm>
#include <memory>
#include <set>

#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/npy.h"
#include "support/text.h"
#include "tools/ridge/common/input_files.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

bool has_extension(const Path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, lower_case(file.extension().string())) > 0;
}

bool is_array(const Path& file) { return has_extension(file, {".npy"}); }
bool is_image(const Path& file) {
  return has_extension(file, {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".ppm", ".pgm", ".pnm"});
}

// Keeps the last array of each input, which the next sample may be in too.
class InputReader {
 public:
  InputReader(InputPort port, ImageRecipe recipe)
      : port_(std::move(port)), shape_(port_.shape()), recipe_(std::move(recipe)) {}

  Index count_in(const Path& file) {
    return is_array(file) ? std::ssize(array(file).values) / element_count(shape_) : 1;
  }

  Tensor read(const Path& file, Index item) {
    if (!is_array(file)) return port_.from_image(file, recipe_);
    const Tensor& all = array(file);
    const Index count = element_count(shape_);
    if (is_integral(all.type))
      return Tensor::of_integers(shape_, all.type, std::span(all.integers).subspan(item * count, count));
    const auto first = all.values.begin() + item * count;
    return {shape_, {first, first + count}};
  }

 private:
  const Tensor& array(const Path& file) {
    if (file == last_file_) return last_;
    last_ = port_.from_array(read_npy(file), file);
    const Index item_rank = std::max(std::ssize(shape_) - 1, Index{0});
    const bool fits = std::ssize(last_.shape) >= item_rank &&
                      std::ranges::equal(std::span(last_.shape).last(item_rank), std::span(shape_).last(item_rank));
    if (!fits || std::ssize(last_.values) % element_count(shape_) != 0) {
      fail("'{}' is {}, and the input '{}' is {}; --shape, --dim or --input-shape resizes the model", file.string(),
           shape_text(last_.shape), port_.name(), shape_text(shape_));
    }
    last_file_ = file;
    return last_;
  }

  InputPort port_;
  Shape shape_;
  ImageRecipe recipe_;
  Path last_file_;
  Tensor last_;
};

// A file for each input.
std::vector<std::vector<Path>> sets_of_files(const std::vector<Path>& files, const std::vector<Port>& inputs) {
  std::vector<std::vector<Path>> sets;
  std::set<Path> folders;
  for (const Path& file : files) {
    if (inputs.size() == 1) sets.push_back({file});
    if (inputs.size() == 1 || !folders.insert(file.parent_path()).second) continue;
    sets.emplace_back();
    for (const Port& input : inputs) {
      const Path stem = file.parent_path() / safe_name(input.name);
      const auto own = std::ranges::find(files, stem, [](Path one) { return one.replace_extension(); });
      if (own == files.end())
        fail("the model has several inputs, and there is no '{}.npy' or image of that name", stem.string());
      sets.back().push_back(*own);
    }
  }
  return sets;
}

}  // namespace

CalibrationFiles::CalibrationFiles(const Path& folder) {
  if (!fs::is_directory(folder)) fail("--calibration: '{}' is not a folder", folder.string());
  Index others = 0;
  for (auto entry = fs::recursive_directory_iterator(folder); entry != fs::end(entry); ++entry) {
    if (entry->path().filename().string().starts_with('.')) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && (is_array(*entry) || is_image(*entry))) {
      files_.push_back(*entry);
    } else if (!entry->is_directory()) {
      ++others;
    }
  }
  if (files_.empty()) fail("--calibration: '{}' holds no image or .npy file", folder.string());
  if (others > 0) note(fmt::format("--calibration: left out {} of other kinds", counted(others, "file")));
  std::ranges::sort(files_);
}

ModelOptions CalibrationFiles::sized(ModelOptions options) const {
  if (const auto image = std::ranges::find_if(files_, is_image); image != files_.end())
    options.sizes.image_if_open = image_size(*image);
  return options;
}

Samples CalibrationFiles::samples(const Graph& graph, const ImageRecipe& recipe) const {
  if (graph.inputs.empty()) fail("the model has no input, only constants");
  const auto readers = std::make_shared<std::vector<InputReader>>();
  for (const Port& input : graph.inputs) readers->emplace_back(InputPort(graph, input), recipe);
  const std::vector<std::vector<Path>> sets = sets_of_files(files_, graph.inputs);
  std::vector<std::pair<std::size_t, Index>> places;  // of each sample: its set, and its item in those files
  for (std::size_t set = 0; set < sets.size(); ++set) {
    const Index count = readers->at(0).count_in(sets[set][0]);
    for (std::size_t i = 1; i < readers->size(); ++i) {
      if (readers->at(i).count_in(sets[set][i]) == count) continue;
      fail("'{}' and '{}' hold different numbers of samples", sets[set][0].string(), sets[set][i].string());
    }
    for (Index item = 0; item < count; ++item) places.emplace_back(set, item);
  }
  return {std::ssize(places), [=](Index sample) {
            std::vector<Tensor> inputs;
            for (InputReader& reader : *readers)
              inputs.push_back(reader.read(sets[places[sample].first][inputs.size()], places[sample].second));
            return inputs;
          }};
}

}  // namespace ridge
