#pragma once

#include <map>
#include <string_view>

namespace ridge::simd {

// The source text of the kernels and of all that they need except common/blocking.cpp, by path in the repository.
const std::map<std::string_view, std::string_view>& embedded_files();

// The headers of the FP16 library, so that a compiled model needs no package for them.
namespace fp16 {
const std::map<std::string_view, std::string_view>& embedded_files();
}

}  // namespace ridge::simd
