#include "tools/compile/platform.h"

#include <fmt/format.h>

#include "support/text.h"
#include "tools/compile/source.h"

namespace ridge::compile {

Artifacts Platform::project(const Job& job, const Backend& backend, const Generated& generated, bool has_main) const {
  std::vector<std::string> sources = generated.sources;
  if (has_main && main_in_library) sources.emplace_back("main.c");
  Artifacts artifacts = {
      {"CMakeLists.txt", fill_template(cmake, {{"prefix", job.prefix},
                                               {"sources", fmt::format("{}", fmt::join(sources, " "))},
                                               {"backend", backend.name},
                                               {"BACKEND", upper_case(backend.name)},
                                               {"needs", generated.cmake}})}};
  for (const std::string& file : files) artifacts.push_back({file, std::string(embedded_files().at(file))});
  return artifacts;
}

const std::vector<Platform>& platforms() {
  constexpr const char* kMain = "int main(int argc, char** argv) { return start(argc > 1 ? argv[1] : MODEL_FOLDER); }";
  static const std::vector<Platform> table = {
      {.name = "host",
       .summary = "a CMake project",
       .cmake = "host.cmake.in",
       .clock = "clock_posix.h",
       .entry = kMain},
      {.name = "cortex-m4",
       .summary = "the same with start-up code, a linker script and semihosting, for QEMU's mps2-an386",
       .cmake = "cortex_m4.cmake.in",
       .files = {"startup.c", "mps2_an386.ld"},
       .clock = "clock_systick.h",
       .entry = kMain,
       .emulated = true},
      {.name = "espidf",
       .summary = "a component of ESP-IDF",
       .cmake = "espidf.cmake.in",
       .clock = "clock_esp.h",
       .entry = R"(void app_main(void) { printf("status %d\n", start(MODEL_FOLDER)); })",
       .main_in_library = true},
  };
  return table;
}

}  // namespace ridge::compile
