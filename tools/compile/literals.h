#pragma once

#include <string>

#include "kernels/core/problem.h"

// C++ expressions, in namespace ridge, for the values that describe a kernel.
namespace ridge::compile {

std::string literal(Layout layout);
std::string literal(const std::vector<Layout>& layouts);
std::string literal(const Problem& problem);

// The name of its struct.
std::string type_name(const Op& op);

}  // namespace ridge::compile
