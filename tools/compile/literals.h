#pragma once

#include <string>

#include "kernels/core/problem.h"

// C++ expressions for the values that describe a kernel. They use namespace ridge, and Enum of shipped/layers.h.
namespace ridge::compile {

std::string literal(Layout layout);
std::string literal(const std::vector<Layout>& layouts);
std::string literal(const Problem& problem);

// The name of its struct, which is its kName in camel case.
std::string struct_name(const Op& op);

}  // namespace ridge::compile
