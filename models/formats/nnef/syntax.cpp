#include "models/formats/nnef/syntax.h"

#include <set>

#include "graphs/ir/builder.h"
#include "models/formats/nnef/expression_parser.h"

namespace ridge::nnef {
namespace {

constexpr std::size_t kMaxParameters = 256;

class DocumentParser : ExpressionParser {
 public:
  using ExpressionParser::ExpressionParser;

  Document document() {
    expect("version");
    if (!token().text.starts_with("1.")) refuse_token("version 1.0");
    advance();
    expect(";");
    // An extension only allows syntax or operations, and those are judged where they stand.
    while (accept("extension")) {
      while (token().kind != Token::end && token().text != ";") advance();
      expect(";");
    }
    Document parsed{fragments()};
    expect("graph");
    word();
    parsed.inputs = names();
    expect("->");
    parsed.outputs = names();
    parsed.body = body(nullptr);
    if (token().kind != Token::end) refuse_token("the end of the file");
    return parsed;
  }

  Fragments fragments() {
    Fragments all;
    while (accept("fragment")) {
      Fragment fragment{word()};
      if (all.contains(fragment.name)) refuse(fmt::format("the fragment '{}' is defined twice", fragment.name));
      if (accept("<")) {
        expect("?");
        if (accept("=")) word();
        expect(">");
      }
      fragment.parameters = parameters();
      expect("->");
      fragment.results = parameters();
      if (!accept(";")) fragment.body = body(&fragment);
      all.emplace(std::string(fragment.name), std::move(fragment));
    }
    return all;
  }

  std::vector<Assignment> quantization() {
    std::vector<Assignment> entries;
    while (token().kind != Token::end) {
      Assignment entry{.line = token().line};
      entry.target = {Expression::name, quoted()};
      expect(":");
      entry.source = expression();
      if (entry.source.kind != Expression::call) refuse("an entry is not a call of a quantising operation");
      expect(";");
      entries.push_back(std::move(entry));
    }
    return entries;
  }

 private:
  std::vector<std::string> names() {
    std::vector<std::string> found;
    std::set<std::string> seen;
    expect("(");
    while (!accept(")")) {
      if (!found.empty()) expect(",");
      found.push_back(word());
      if (!seen.insert(found.back()).second) refuse(fmt::format("'{}' is listed twice", found.back()));
    }
    return found;
  }

  std::vector<Parameter> parameters() {
    std::vector<Parameter> found;
    expect("(");
    while (!accept(")")) {
      if (!found.empty()) expect(",");
      if (found.size() == kMaxParameters) refuse(fmt::format("it passes the limit of {} parameters", kMaxParameters));
      Parameter& parameter = found.emplace_back(Parameter{word()});
      expect(":");
      parameter.type = type();
      if (accept("=")) parameter.fallback = expression();
    }
    return found;
  }

  // Values are checked where they are used, so a type is only kept as text.
  std::string type() {
    static const std::set<std::string_view> parts = {"tensor", "scalar", "integer", "logical", "string", "?", "<",
                                                     ">",      "[",      "]",       "(",       ")",      ","};
    std::string text;
    for (Index open = 0; text.empty() || open > 0 || (token().text != "," && token().text != ")");) {
      if (!text.empty() && token().text == "=") break;
      if (!parts.contains(token().text)) refuse_token("a type");
      open += (token().text == "(" ? 1 : 0) - (token().text == ")" ? 1 : 0);
      text += advance().text;
    }
    return text;
  }

  // Of the graph where there is no `fragment`.
  std::vector<Assignment> body(const Fragment* fragment) {
    std::vector<Assignment> assignments;
    std::set<std::string> assigned;
    expect("{");
    do {
      if (std::ssize(assignments) == kMaxLayers) refuse(fmt::format("it passes the limit of {} layers", kMaxLayers));
      Assignment assignment{.line = token().line};
      assignment.target = tuple_of(&ExpressionParser::target);
      walk(assignment.target, [&](const Expression& part) {
        if (part.kind != Expression::name || assigned.insert(part.text).second) return;
        refuse(fmt::format("'{}' is assigned twice", part.text));
      });
      expect("=");
      assignment.source = tuple_of(&ExpressionParser::expression);
      check_declarations(assignment, fragment);
      expect(";");
      assignments.push_back(std::move(assignment));
    } while (!accept("}"));
    return assignments;
  }

  void check_declarations(const Assignment& assignment, const Fragment* fragment) const {
    walk(assignment.source, [&](const Expression& part) {
      if (!declares_input(part) && !declares_variable(part)) return;
      if (fragment != nullptr) {
        refuse(fmt::format("'{}' inside the fragment '{}' is not valid NNEF: only the graph may declare tensors",
                           part.text, fragment->name));
      }
      if (&part != &assignment.source || assignment.target.kind != Expression::name) {
        refuse(fmt::format("'{}' must be assigned to a name of its own", part.text));
      }
    });
  }
};

}  // namespace

bool declares_input(const Expression& source) {
  return source.kind == Expression::call && (source.text == "external" || source.text == "tract_core_external");
}

bool declares_variable(const Expression& source) {
  return source.kind == Expression::call && source.text == "variable";
}

Document parse_document(std::string_view text, const std::string& file) {
  return DocumentParser(text, file).document();
}

Fragments parse_fragments(std::string_view text, const std::string& file) {
  return DocumentParser(text, file).fragments();
}

std::vector<Assignment> parse_quantization(std::string_view text, const std::string& file) {
  return DocumentParser(text, file).quantization();
}

}  // namespace ridge::nnef
