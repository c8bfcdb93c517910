#pragma once

#include <map>
#include <set>
#include <string>

#include "formats/caffe2/schema.pb.h"
#include "support/numeric/tensor.h"

namespace ridge::caffe2 {

// An operator's arguments. It notes which were asked for, so that none that changes the result is ignored.
class Arguments {
 public:
  explicit Arguments(const schema::Operator& message);

  bool has(const std::string& name) const { return by_name_.contains(name); }
  // An absent argument is an empty one.
  const schema::Argument& get(const std::string& name);
  Index integer(const std::string& name, Index otherwise = 0);
  float real(const std::string& name, float otherwise);
  Shape integers(const std::string& name);
  std::string text(const std::string& name, const std::string& otherwise);

  void refuse_unread() const;

 private:
  std::map<std::string, const schema::Argument*> by_name_;
  std::set<std::string> read_;
};

}  // namespace ridge::caffe2
