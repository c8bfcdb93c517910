#pragma once

#include <set>

#include "models/formats/nnef/call.h"
#include "models/formats/nnef/syntax.h"

namespace ridge::nnef {

// Evaluates expressions. Fragments are expanded, and operations on tensors are added to the network.
class Interpreter {
 public:
  Interpreter(const Fragments& fragments, Network& network) : fragments_(fragments), network_(network) {}

  // The operations that `source` may call, itself or through fragments, and that Ridge lacks.
  std::set<std::string> unsupported_in(const Expression& source);

  // The values that an assignment of the graph gives to its targets.
  Names run(const Assignment& assignment, const Names& names);
  // The arguments of a call of `operation`, which is not carried out.
  Call arguments(const Fragment& operation, const Expression& call, const Names& names);

 private:
  // The names that an expression sees.
  struct Frame {
    const Names& names;
    const Frame* outer = nullptr;
    bool in_library = false;  // where a file's own fragments do not replace standard ones
    std::string generic_type;
  };
  using Arguments = std::vector<std::pair<std::string_view, Term>>;  // a positional one has no name

  const Fragment* find_own(std::string_view name) const;
  const std::set<std::string>& unsupported_behind(const std::string& name);

  Term evaluate(const Expression& expression, const Frame& frame);
  Term evaluate_parts(const Expression& expression, const Frame& frame);
  Term apply_operator(const Expression& expression, const Frame& frame);
  Term comprehend(const Expression& expression, const Frame& frame);
  Term call(const Expression& expression, const Frame& frame);

  Arguments evaluate_arguments(const Expression& call, const Frame& frame);
  Names bind(const Fragment& fragment, const Arguments& arguments);
  Term invoke(const Fragment& fragment, const Arguments& arguments, const std::string& generic_type);
  Term expand(const Fragment& fragment, Names names, const std::string& generic_type);
  void assign(const Expression& target, const Term& value, Names& names);

  const Fragments& fragments_;
  Network& network_;
  std::map<std::string, std::set<std::string>> unsupported_;  // by the name that is called
  int depth_ = 0;
  // For messages: the innermost line of a file's own fragment, and the standard operation that was called there.
  Index fragment_line_ = 0;
  std::string_view operation_;
};

}  // namespace ridge::nnef
