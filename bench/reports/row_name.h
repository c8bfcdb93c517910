#pragma once

#include <map>
#include <string>
#include <utility>
#include <vector>

namespace ridge {

using Axis = std::pair<std::string, std::string>;
using Axes = std::vector<Axis>;

// What a benchmark's name says.
struct RowName {
  explicit RowName(const std::string& name);

  enum Kind { network, kernel, other };
  Kind kind = other;
  std::string subject;                          // a model, a problem, or another program's family of benchmarks
  std::string engine;                           // empty for `other`
  std::string contender;                        // the engine, with its choices and any precision but f32
  std::map<std::string, std::string> settings;  // the rest, such as batch and threads
  Axes axes;                                    // every part of the name, in order; empty for `other`

  // Empty if it has none.
  std::string setting(const std::string& key) const { return settings.contains(key) ? settings.at(key) : ""; }
};

// Whether an axis tells apart the ways to do one piece of work: the engine, or a choice of its own.
bool is_of_contender(const Axis& axis);

// Whether its values are names or shapes, even where one looks like a number.
bool is_textual(const Axis& axis);

// As "resnet50", "batch 4" or "2 threads".
std::string axis_text(const Axis& axis);

}  // namespace ridge
