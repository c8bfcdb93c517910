#include "models/formats/common/scope.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <queue>

#include "graphs/ir/builder.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr std::size_t kNobody = -1;

// Which layer makes each tensor that another reads.
struct Wiring {
  explicit Wiring(const std::vector<LayerLinks>& layers) : sources(layers.size()) {
    if (std::ssize(layers) > kMaxLayers) fail("the network passes the limit of {} layers", kMaxLayers);
    // Until a name has been written, it means its first writer further down.
    for (std::size_t i = layers.size(); i-- > 0;) record(layers[i], i);
    for (std::size_t i = 0; i < layers.size(); ++i) {
      for (const std::string& name : layers[i].inputs) sources[i].push_back(writer(name));
      record(layers[i], i);
    }
  }

  void record(const LayerLinks& layer, std::size_t index) {
    for (const std::string& name : layer.outputs) {
      if (!name.empty()) writers[name] = index;
    }
  }

  std::size_t writer(const std::string& name) const { return writers.contains(name) ? writers.at(name) : kNobody; }

  std::map<std::string, std::size_t> writers;     // the last of each name
  std::vector<std::vector<std::size_t>> sources;  // for each input of each layer
};

class ScopeFinder {
 public:
  ScopeFinder(const std::vector<LayerLinks>& layers, const std::function<LayerRole(const std::string&)>& role,
              const ModelOptions& options)
      : layers_(layers), wiring_(layers), runs_(layers.size()) {
    for (const LayerLinks& layer : layers) roles_.push_back(role(layer.type));
    for (const auto& [name, shape] : options.sizes.named) {
      const std::size_t writer = wiring_.writer(name);
      if (writer == kNobody || comes_from_input(name)) continue;
      if (shape.empty()) fail("'{}' is inside the model, so only a .npy file can give it", name);
      scope_.fed.push_back(name);
    }
    find_left_out();
  }

  Scope find(const std::vector<std::string>& outputs, const std::vector<std::string>& asked) {
    for (const std::string& name : asked) {
      if (wiring_.writer(name) == kNobody) check_read(name);
      if (is_left_out(wiring_.writer(name), name)) fail("'{}' comes from a detection layer, which is not run", name);
    }
    scope_.outputs = asked.empty() ? ends_and(outputs) : asked;
    mark_needed();
    std::set<std::string> unsupported;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      if (runs_[i] && roles_[i] == LayerRole::unsupported) unsupported.insert(layers_[i].type);
    }
    if (!unsupported.empty()) fail("unsupported operators: {}", fmt::join(unsupported, ", "));
    sort();
    return scope_;
  }

 private:
  // A name that no layer makes may still be an input or a constant.
  void check_read(const std::string& name) const {
    const auto reads = [&](const LayerLinks& layer) { return std::ranges::count(layer.inputs, name) > 0; };
    if (std::ranges::none_of(layers_, reads)) fail_unknown("tensor", name, keys_of(wiring_.writers));
  }

  bool comes_from_input(const std::string& name) const {
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      if (roles_[i] == LayerRole::input && std::ranges::count(layers_[i].outputs, name) > 0) return true;
    }
    return false;
  }

  bool is_fed(std::size_t source, const std::string& name) const {
    return source == wiring_.writer(name) && std::ranges::count(scope_.fed, name) > 0;
  }

  bool is_left_out(std::size_t source, const std::string& name) const {
    return source != kNobody && left_out_.contains(source) && !is_fed(source, name);
  }

  // Calls visit(source) for each layer that this one waits for.
  template <class Visit>
  void each_source(std::size_t layer, const Visit& visit) const {
    for (std::size_t i = 0; i < layers_[layer].inputs.size(); ++i) {
      const std::size_t source = wiring_.sources[layer][i];
      if (source != kNobody && !is_fed(source, layers_[layer].inputs[i])) visit(source);
    }
  }

  // Detection layers, their anchors, and all that follows from them.
  void find_left_out() {
    followers_.resize(layers_.size());
    std::vector<std::size_t> pending;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      each_source(i, [&](std::size_t source) { followers_[source].push_back(i); });
      if (roles_[i] == LayerRole::detection || roles_[i] == LayerRole::anchors) pending.push_back(i);
    }
    while (!pending.empty()) {
      const std::size_t layer = pending.back();
      pending.pop_back();
      if (left_out_.insert(layer).second)
        pending.insert(pending.end(), followers_[layer].begin(), followers_[layer].end());
    }
  }

  std::vector<std::string> ends_and(const std::vector<std::string>& outputs) {
    std::vector<std::string> names;
    std::set<std::string> seen = {""};
    const auto add = [&](std::size_t source, const std::string& name) {
      if (!is_left_out(source, name) && seen.insert(name).second) names.push_back(name);
    };
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      if (roles_[i] != LayerRole::detection) continue;
      const LayerLinks& layer = layers_[i];
      for (std::size_t input = 0; input < layer.inputs.size(); ++input)
        add(wiring_.sources[i][input], layer.inputs[input]);
      scope_.notes.push_back(
          fmt::format("the graph ends at the inputs of the detection layer '{}' ({})", layer.name, layer.type));
    }
    for (const std::string& name : outputs) add(wiring_.writer(name), name);
    return names;
  }

  void mark_needed() {
    std::vector<std::size_t> pending;
    for (const std::string& name : scope_.outputs) {
      const std::size_t writer = wiring_.writer(name);
      scope_.read.insert(name);
      if (writer != kNobody && !is_fed(writer, name)) pending.push_back(writer);
    }
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      if (roles_[i] == LayerRole::input && scope_.fed.empty()) pending.push_back(i);
    }
    while (!pending.empty()) {
      const std::size_t layer = pending.back();
      pending.pop_back();
      if (runs_[layer] || left_out_.contains(layer)) continue;
      runs_[layer] = true;
      scope_.read.insert(layers_[layer].inputs.begin(), layers_[layer].inputs.end());
      each_source(layer, [&](std::size_t source) { pending.push_back(source); });
    }
  }

  // Of the layers whose inputs are ready, the first in the file goes next.
  void sort() {
    std::vector<Index> waiting(layers_.size());
    std::priority_queue<std::size_t, std::vector<std::size_t>, std::greater<>> ready;
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      if (!runs_[i]) continue;
      each_source(i, [&](std::size_t source) { waiting[i] += runs_[source] ? 1 : 0; });
      if (waiting[i] == 0) ready.push(i);
    }
    while (!ready.empty()) {
      scope_.order.push_back(ready.top());
      ready.pop();
      for (const std::size_t next : followers_[scope_.order.back()]) {
        if (runs_[next] && --waiting[next] == 0) ready.push(next);
      }
    }
    const auto stuck = std::ranges::find_if(waiting, [](Index count) { return count > 0; });
    if (stuck == waiting.end()) return;
    // What waits for a cycle leads back onto it.
    std::size_t layer = stuck - waiting.begin();
    for (std::set<std::size_t> passed; passed.insert(layer).second;) {
      each_source(std::size_t{layer}, [&](std::size_t source) { layer = waiting[source] > 0 ? source : layer; });
    }
    fail("layer '{}' depends on its own output: the network has a cycle", layers_[layer].name);
  }

  const std::vector<LayerLinks>& layers_;
  Wiring wiring_;
  std::vector<LayerRole> roles_;
  std::vector<std::vector<std::size_t>> followers_;
  std::set<std::size_t> left_out_;
  std::vector<bool> runs_;
  Scope scope_;
};

}  // namespace

std::vector<std::string> unread_tensors(const std::vector<LayerLinks>& layers) {
  const Wiring wiring(layers);
  std::set<std::string> read = {""};
  for (std::size_t i = 0; i < layers.size(); ++i) {
    for (std::size_t input = 0; input < layers[i].inputs.size(); ++input) {
      const std::string& name = layers[i].inputs[input];
      if (wiring.sources[i][input] == wiring.writer(name)) read.insert(name);
    }
  }
  std::vector<std::string> unread;
  for (std::size_t i = 0; i < layers.size(); ++i) {
    for (const std::string& name : layers[i].outputs) {
      if (wiring.writer(name) == i && read.insert(name).second) unread.push_back(name);
    }
  }
  return unread;
}

Scope find_scope(const std::vector<LayerLinks>& layers, const std::vector<std::string>& outputs,
                 const std::function<LayerRole(const std::string& type)>& role, const ModelOptions& options) {
  return ScopeFinder(layers, role, options).find(outputs, options.tensors);
}

}  // namespace ridge
