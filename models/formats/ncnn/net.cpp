#include "models/formats/ncnn/net.h"

#include <fmt/format.h>

#include <algorithm>
#include <span>

#include "models/formats/ncnn/param.h"
#include "support/text.h"

namespace ridge::ncnn {

namespace {

// The shape of each of a layer's outputs. ncnn chooses among its kernels by these, and its optimiser writes them too.
std::string shape_hint(Shape sizes, std::size_t outputs) {
  const std::size_t rank = sizes.size();
  sizes.insert(sizes.begin(), 3 - rank, 1);
  const std::vector each(outputs, fmt::format("{},{},{},{}", rank, sizes[2], sizes[1], sizes[0]));
  return fmt::format("-23330={},{}", 4 * outputs, fmt::join(each, ","));
}

}  // namespace

Net::BlobId Net::add(const std::string& type, const std::string& name, const std::vector<BlobId>& inputs,
                     const std::string& settings, const Shape& sizes) {
  for (const BlobId input : inputs) ++lines_[input].readers;
  lines_.push_back({type, name, inputs, settings, sizes});
  return lines_.size() - 1;
}

std::string Net::text(Writing& names) const {
  std::string body;
  Index layers = 0;
  Index blobs = 0;
  using Names = std::vector<std::string>;
  const auto print = [&](std::string_view type, const std::string& name, Names items, const Names& outputs,
                         const std::string& settings, const Shape& sizes) {
    body += fmt::format("{:<24} {:<24} {} {} ", type, name, items.size(), outputs.size());
    items.insert(items.end(), outputs.begin(), outputs.end());
    if (!sizes.empty() && sizes.size() <= 3) items.push_back(shape_hint(sizes, outputs.size()));
    if (!settings.empty()) items.push_back(settings);
    body += fmt::format("{}\n", fmt::join(items, " "));
    ++layers;
    blobs += std::ssize(outputs);
  };
  std::vector<Names> unread;  // the copies of each blob
  for (auto first = lines_.begin(); first != lines_.end();) {
    const auto end = std::find_if(first + 1, lines_.end(), [](const Line& line) { return !line.type.empty(); });
    const std::span outputs(first, end);
    Names inputs;
    for (const BlobId input : first->inputs) {
      inputs.push_back(unread[input].back());
      unread[input].pop_back();
    }
    print(first->type, first->name, inputs, names_of(outputs), first->settings,
          outputs.size() == 1 ? first->sizes : Shape());
    for (const Line& line : outputs) {
      Names& copies = unread.emplace_back(line.readers, line.name);
      if (line.readers < 2) continue;
      for (std::string& copy : copies) copy = names.fresh_name(line.name + "_copy");
      print("Split", names.fresh_name(line.name + "_split"), {line.name}, copies, "", line.sizes);
    }
    first = end;
  }
  return fmt::format("{}\n{} {}\n{}", kMagic, layers, blobs, body);
}

}  // namespace ridge::ncnn
