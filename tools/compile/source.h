#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "support/numeric/tensor.h"

// The pieces that generated C and C++ are made of.
namespace ridge::compile {

using Files = std::map<std::string_view, std::string_view>;

// The text of each file in shipped/, which the build embeds.
const Files& embedded_files();

// The first line of each generated source.
std::string banner(std::string_view model_name);

// Any text, made safe for the rest of a // line.
std::string comment_text(std::string_view text);
std::string string_literal(std::string_view text);
// It reads back as the same bits. The source must include math.h.
std::string float_literal(float value);

// "{...}", over as many lines as it takes.
std::string array_literal(std::span<const float> values);
std::string array_literal(std::span<const std::int8_t> values);

// These files as one text, each after those that it includes by a quoted name, and none twice.
std::string inline_files(const Files& files, const std::vector<std::string>& names);

// A shipped file with each @NAME@ replaced.
std::string fill_template(std::string_view name, const std::map<std::string_view, std::string>& values);

}  // namespace ridge::compile
