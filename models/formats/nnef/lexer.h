#pragma once

#include <string_view>

#include "support/numeric/tensor.h"

namespace ridge::nnef {

struct Token {
  enum Kind { word, number, string, symbol, end };
  Kind kind = end;
  std::string_view text;  // a string's has its quotes
  Index line = 1;
};

// Cuts any text into tokens: what fits no other kind is a symbol of one character. A copy looks ahead.
class Lexer {
 public:
  explicit Lexer(std::string_view text) : rest_(text) {}

  Token next();

 private:
  void skip_blanks();
  Token take(Token::Kind kind, std::size_t length);

  std::string_view rest_;
  Index line_ = 1;
};

}  // namespace ridge::nnef
