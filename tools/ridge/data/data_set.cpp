#include "tools/ridge/data/data_set.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "support/error.h"
#include "support/io/npy.h"
#include "support/text.h"
#include "tools/ridge/common/input_files.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;

bool is_archive(const Path& file) { return has_extension(file, {".npz"}); }
bool is_array(const Path& file) { return has_extension(file, {".npy", ".npz"}); }
bool is_image(const Path& file) {
  return has_extension(file, {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".ppm", ".pgm", ".pnm"});
}

Shape without_ones(Shape shape) {
  std::erase(shape, 1);
  return shape;
}

// Either it ends in an item's own axes, or it is an item or a list of them but for axes of size 1.
bool holds_samples(const Shape& array, const Shape& input) {
  const Shape item(input.begin() + (input.empty() ? 0 : 1), input.end());
  const auto ends_in = [](const Shape& whole, const Shape& end) {
    return whole.size() >= end.size() && std::ranges::equal(std::span(whole).last(end.size()), end);
  };
  if (array.size() >= input.size() && ends_in(array, item)) return true;
  const Shape after_first(array.begin() + (array.empty() ? 0 : 1), array.end());
  return without_ones(after_first) == without_ones(item) || without_ones(array) == without_ones(item);
}

// Keeps the last array of its input, which the next sample may be in too.
class InputReader {
 public:
  InputReader(InputPort port, ImageRecipe recipe, bool is_alone)
      : port_(std::move(port)), shape_(port_.shape()), recipe_(std::move(recipe)), is_alone_(is_alone) {}

  bool has_had_pixels = false;  // in an array

  Index count_in(const Path& file) {
    return is_array(file) ? std::ssize(array(file).values) / element_count(shape_) : 1;
  }

  Tensor read(const Path& file, Index item) {
    if (!is_array(file)) return port_.from_image(file, recipe_);
    const Tensor& all = array(file);
    const Index count = element_count(shape_);
    const auto first = all.values.begin() + item * count;
    if (are_pixels_) return port_.from_pixels({shape_, {first, first + count}}, file, recipe_);
    if (is_integral(all.type))
      return Tensor::of_integers(shape_, all.type, std::span(all.integers).subspan(item * count, count));
    return {shape_, {first, first + count}};
  }

 private:
  // The array that has the input's name or, for a model of one input, the only one that is not labels.
  Tensor read_from_archive(const Path& file) const {
    std::map<std::string, std::string> arrays = read_npz(file);
    const std::vector<std::string> names = keys_of(arrays);
    const bool has_own = arrays.contains(port_.name());
    std::erase_if(arrays, [&](const auto& one) {
      return has_own || !is_alone_ ? one.first != port_.name() : is_name_of_labels(one.first);
    });
    if (arrays.size() != 1) {
      fail("'{}' has the arrays [{}]; name the input's '{}', and any labels 'labels'", file.string(),
           fmt::join(names, ", "), port_.name());
    }
    return within(file.string(), [&] { return parse_npy(arrays.begin()->second); });
  }

  const Tensor& array(const Path& file) {
    if (file == last_file_) return last_;
    last_ = is_archive(file) ? read_from_archive(file) : read_npy(file);
    are_pixels_ = last_.type == DataType::u8 && recipe_.changes_values();
    has_had_pixels = has_had_pixels || are_pixels_;
    if (!are_pixels_) last_ = port_.from_array(last_, file);
    if (!holds_samples(last_.shape, shape_) || std::ssize(last_.values) % element_count(shape_) != 0) {
      fail("'{}' is {}, and the input '{}' is {}; --shape, --dim or --input-shape resizes the model", file.string(),
           shape_text(last_.shape), port_.name(), shape_text(shape_));
    }
    last_file_ = file;
    return last_;
  }

  InputPort port_;
  Shape shape_;
  ImageRecipe recipe_;
  bool is_alone_;
  Path last_file_;
  Tensor last_;
  bool are_pixels_ = false;
};

// A sample may have such a name too, as in a folder of x.npy, y.npy and z.npy.
bool is_file_of_labels(const Path& file, const Graph& graph, bool is_only_file) {
  const std::string stem = file.stem();
  if (!has_extension(file, {".npy"}) || !is_name_of_labels(stem)) return false;
  if (std::ranges::any_of(graph.inputs, [&](const Port& input) { return safe_name(input.name) == stem; })) return false;
  const Shape shape = read_npy(file).shape;
  const bool is_column = shape.empty() || shape[0] == element_count(shape);
  return (is_column && !is_only_file) || graph.inputs.size() > 1 ||
         !holds_samples(shape, InputPort(graph, graph.inputs[0]).shape());
}

// Each has a file for each input.
std::vector<std::vector<Path>> sets_of_files(const std::vector<Path>& files, const std::vector<Port>& inputs) {
  std::map<Path, Path> by_stem;
  for (const Path& file : files) by_stem.emplace(Path(file).replace_extension(), file);
  std::vector<std::vector<Path>> sets;
  std::set<Path> folders;
  for (const Path& file : files) {
    if (inputs.size() == 1 || is_archive(file)) {
      sets.emplace_back(inputs.size(), file);
    } else if (folders.insert(file.parent_path()).second) {
      sets.emplace_back();
      for (const Port& input : inputs) {
        const Path wanted = file.parent_path() / safe_name(input.name);
        if (!by_stem.contains(wanted))
          fail("the model has several inputs, and there is no '{}.npy' or image of that name", wanted.string());
        sets.back().push_back(by_stem[wanted]);
      }
    }
  }
  return sets;
}

// Decoding an image takes longer than many a network, and each engine reads them all.
Samples with_cache(const Samples& samples) {
  constexpr Index kMostValues = Index{128} << 20;
  struct Cache {
    std::map<Index, std::vector<Tensor>> inputs;
    Index values = 0;
  };
  return {samples.count, [read = samples.inputs, cache = std::make_shared<Cache>()](Index sample) {
            if (cache->inputs.contains(sample)) return cache->inputs[sample];
            std::vector<Tensor> inputs = read(sample);
            for (const Tensor& input : inputs)
              cache->values += std::ssize(input.values) + 2 * std::ssize(input.integers);
            if (cache->values <= kMostValues) cache->inputs[sample] = inputs;
            return inputs;
          }};
}

}  // namespace

bool has_extension(const Path& file, std::initializer_list<std::string_view> extensions) {
  return std::ranges::count(extensions, lower_case(file.extension().string())) > 0;
}

bool is_name_of_labels(std::string_view name) {
  const std::string lower = lower_case(name);
  return lower == "labels" || lower == "label" || lower == "targets" || lower == "y";
}

DataFiles::DataFiles(const std::string& option, const Path& place) : root(place) {
  if (is_array(place) && fs::is_regular_file(place)) {
    root = place.parent_path();
    files = {place};
    const Path labels = root / "labels.npy";
    if (!is_archive(place) && place != labels && fs::exists(labels)) files.push_back(labels);
    return;
  }
  if (!fs::is_directory(place)) fail("{}: '{}' is not a folder, nor a .npy or .npz file", option, place.string());
  const auto options = fs::directory_options::follow_directory_symlink;
  std::set<Path> folders = {fs::canonical(place)};
  for (auto entry = fs::recursive_directory_iterator(place, options); entry != fs::end(entry); ++entry) {
    const std::string name = entry->path().filename();
    if (name.starts_with('.') || (entry->is_directory() && !folders.insert(fs::canonical(*entry)).second)) {
      entry.disable_recursion_pending();
    } else if (!entry->is_directory() && (is_array(*entry) || is_image(*entry))) {
      files.push_back(*entry);
    } else if (!entry->is_directory() && !has_extension(*entry, {".txt", ".csv", ".tsv"})) {
      ++others;
    }
  }
  if (files.empty()) fail("{}: '{}' holds no image or .npy file, and no .npz file", option, place.string());
  std::ranges::sort(files);
}

void DataFiles::leave_out(const Path& file) {
  std::error_code absent;
  std::erase_if(files, [&](const Path& one) {
    return files.size() > 1 && one.filename() == file.filename() && fs::equivalent(one, file, absent);
  });
}

ModelOptions DataFiles::sized(ModelOptions options) const {
  if (const auto image = std::ranges::find_if(files, is_image); image != files.end())
    options.sizes.image_if_open = image_size(*image);
  return options;
}

DataSet::DataSet(const DataFiles& files, const Graph& graph, const ImageRecipe& recipe) {
  if (graph.inputs.empty()) fail("the model has no input, only constants");
  const auto readers = std::make_shared<std::vector<InputReader>>();
  for (const Port& input : graph.inputs) {
    readers->emplace_back(InputPort(graph, input), recipe, graph.inputs.size() == 1);
    input_names.push_back(safe_name(input.name));
  }
  std::vector<Path> input_files;
  for (const Path& file : files.files)
    (is_file_of_labels(file, graph, files.files.size() == 1) ? label_files : input_files).push_back(file);
  const auto sets = std::make_shared<const std::vector<std::vector<Path>>>(sets_of_files(input_files, graph.inputs));
  if (sets->empty()) fail("'{}' holds labels, and no inputs", files.files[0].string());
  const auto places = std::make_shared<std::vector<std::pair<std::size_t, Index>>>();  // each sample's set and item
  for (const std::vector<Path>& set : *sets) {
    const Index count = readers->at(0).count_in(set[0]);
    for (std::size_t i = 1; i < readers->size(); ++i) {
      if (readers->at(i).count_in(set[i]) == count) continue;
      fail("'{}' and '{}' hold different numbers of samples", set[0].string(), set[i].string());
    }
    for (Index item = 0; item < count; ++item) places->emplace_back(sources.size(), item);
    sources.push_back({set[0], count});
  }
  samples = {std::ssize(*places), [=](Index sample) {
               const auto [set, item] = places->at(sample);
               std::vector<Tensor> inputs;
               for (InputReader& reader : *readers) inputs.push_back(reader.read(sets->at(set)[inputs.size()], item));
               return inputs;
             }};
  const bool has_images = std::ranges::any_of(files.files, is_image);
  if (has_images) samples = with_cache(samples);
  if (files.others > 0) notes.push_back(fmt::format("left out {} of other kinds", counted(files.others, "file")));
  const bool has_pixels = has_images || std::ranges::any_of(*readers, &InputReader::has_had_pixels);
  if (recipe != ImageRecipe() && !has_pixels)
    notes.emplace_back("the options for images do not apply to these arrays, which are used as they are");
}

}  // namespace ridge
