#include "tools/survey/drivers.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <link.h>

#include <algorithm>
#include <array>

#include "support/error.h"
#include "support/io/files.h"
#include "support/text.h"

namespace ridge::survey {
namespace {

namespace fs = std::filesystem;

constexpr std::array kUsualDrivers = {"libnvidia-opencl.so.1", "libamdocl64.so", "libigdrcl.so", "libmali.so",
                                      "libRusticlOpenCL.so.1", "libpocl.so.2"};
constexpr std::array kUsualFolders = {"/usr/local/nvidia/lib64", "/usr/local/nvidia/lib", "/opt/rocm/lib",
                                      "/usr/lib/x86_64-linux-gnu/intel-opencl"};
constexpr const char* kVendorsVariable = "OCL_ICD_VENDORS";
constexpr const char* kLibraryPathVariable = "LD_LIBRARY_PATH";

std::string variable_or(const char* name, const std::string& otherwise) {
  const char* value = std::getenv(name);
  return value != nullptr && *value != '\0' ? value : otherwise;
}

std::string library_path_with(Words folders) {
  if (const std::string own = variable_or(kLibraryPathVariable, ""); !own.empty()) folders.insert(folders.begin(), own);
  return fmt::format("{}", fmt::join(folders, ":"));
}

Words drivers_listed_in(const Path& folder) {
  std::set<std::string> libraries;
  std::error_code no_folder;
  for (const Path& file : fs::directory_iterator(folder, no_folder)) {
    if (file.extension() == ".icd") libraries.emplace(trim(read_system_line(file)));
  }
  libraries.erase("");
  return {libraries.begin(), libraries.end()};
}

void write_list(const Path& folder, const Words& libraries) {
  fs::create_directories(folder);
  for (std::size_t i = 0; i < libraries.size(); ++i) write_file(folder / fmt::format("{}.icd", i), libraries[i] + '\n');
}

}  // namespace

Drivers find_drivers(const Programs& programs, const Path& own_list, SurveyLog& log, double deadline) {
  const std::string chosen = variable_or(kVendorsVariable, "");
  const std::string vendors = chosen.empty() ? variable_or("OPENCL_VENDOR_PATH", "/etc/OpenCL/vendors") : chosen;
  Drivers drivers{.looked_for = fmt::format("the drivers that {} names, in {}", kVendorsVariable, vendors)};
  Words usable = drivers_listed_in(vendors);
  const std::size_t listed = usable.size();
  Words libraries = usable;
  if (chosen.empty()) {
    libraries.insert(libraries.end(), kUsualDrivers.begin(), kUsualDrivers.end());
    drivers.looked_for = fmt::format("the .icd files in {}, and for {} on the library path and in {}", vendors,
                                     fmt::join(kUsualDrivers, ", "), fmt::join(kUsualFolders, ", "));
  }
  std::vector<Words> commands;
  for (const std::string& library : libraries)
    commands.push_back({programs.ridge, "survey", kLoadDriverOption, library});
  const std::vector<Captured> loaded = log.run_all(
      commands, deadline, {{kLibraryPathVariable, library_path_with({kUsualFolders.begin(), kUsualFolders.end()})}});

  std::set<Path> files;
  Words folders;
  for (std::size_t i = 0; i < libraries.size(); ++i) {
    if (const std::string failure = failure_of(loaded[i]); !failure.empty()) {
      const bool is_absent = failure.find(libraries[i] + ": cannot open shared object") != std::string::npos;
      if (i < listed || !is_absent) drivers.notes.push_back(fmt::format("Loading {} {}.", libraries[i], failure));
      continue;
    }
    const Path file = split(trim(loaded[i].out), '\n').back();
    if (!files.insert(fs::weakly_canonical(file)).second) continue;
    // A driver loads further libraries from its folder.
    if (std::ranges::count(kUsualFolders, file.parent_path()) > 0) folders.push_back(file.parent_path());
    if (i < listed) continue;
    usable.push_back(file);
    drivers.notes.push_back(fmt::format("The driver {} has no file in {}.", file.string(), vendors));
  }
  if (!folders.empty()) drivers.environment[kLibraryPathVariable] = library_path_with(folders);
  if (usable.size() > listed) {
    write_list(own_list, usable);
    drivers.environment[kVendorsVariable] = fs::absolute(own_list);
  }
  if (!drivers.environment.empty())
    drivers.notes.push_back("To use OpenCL in a command of your own, set" + assignments_text(drivers.environment));
  return drivers;
}

void load_driver(const std::string& library) {
  void* const handle = dlopen(library.c_str(), RTLD_LAZY | RTLD_LOCAL);
  link_map* loaded = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &loaded) != 0) fail("{}", dlerror());
  fmt::print("{}\n", loaded->l_name);
}

}  // namespace ridge::survey
