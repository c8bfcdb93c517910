#include "bench/engines/installation.h"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/utsname.h>
#include <unistd.h>

#include <set>

#include "bench/engines/adapters.h"
#include "bench/engines/own_python.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/hash.h"
#include "support/io/scratch.h"
#include "support/system/machine.h"
#include "support/system/process.h"
#include "support/text.h"

namespace ridge {
namespace {

namespace fs = std::filesystem;
using Words = std::vector<std::string>;

constexpr const char* kNumPy = "numpy==2.4.6";
// The stamp is written last. Its lines are this mark, the version, and the packages.
constexpr const char* kStamp = "installed.txt";
constexpr std::string_view kStampMark = "ridge engine v1";

Words joined(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

// A home folder may be shared by machines that lack each other's instructions.
std::string built_for() { return "for " + hash_text(cpu_flags()); }

std::string stamp_text(const Framework& framework, const std::string& version) {
  const InstallRecipe& recipe = framework.recipe;
  const Words beside_python =
      recipe.conda_environment.empty() ? joined({kNumPy}, recipe.wheels) : recipe.conda_environment;
  Words packages = joined(beside_python, recipe.debian_packages);
  for (const Words& list : recipe.conda_packages) packages = joined(packages, list);
  if (recipe.source_build) packages.push_back(built_for());
  return fmt::format("{}\n{}\n{}\n", kStampMark, version, fmt::join(packages, " "));
}

std::string read_stamp(const Framework& framework) {
  try {
    return read_text(prefix_of(framework) / kStamp);
  } catch (const InputError&) {
    return "";
  }
}

// Ridge's adapters and worker script. Each process writes them afresh, so a new release needs no new install.
const Path& adapter_folder() {
  static const ScratchFolder folder;
  static bool written = false;
  if (!written) {
    for (const auto& [name, text] : adapters::embedded_files()) write_file(folder.path() / name, text);
    written = true;
  }
  return folder.path();
}

Words folders_within(const Framework& framework, const Words& relative) {
  utsname system{};
  uname(&system);
  Words folders;
  for (const std::string& folder : relative) {
    folders.push_back(prefix_of(framework) / fmt::format(fmt::runtime(folder), system.machine));
  }
  return folders;
}

// A user may update their own copy of a project where it lies.
std::string changeable_headers(const Framework& framework) {
  if (!framework.recipe.source_build) return "";
  std::set<std::string> hashes;
  for (const std::string& folder : folders_within(framework, framework.recipe.include_folders)) {
    std::error_code reported_by_the_compiler;
    for (const Path& file : fs::directory_iterator(folder, reported_by_the_compiler)) {
      if (fs::is_regular_file(file)) hashes.insert(hash_text(read_file(file)));
    }
  }
  return fmt::format("{}", fmt::join(hashes, ""));
}

// The library's name has the hash of its source, so it is compiled again when a release changes that.
Path compiled_adapter(const Framework& framework) {
  const std::string name = framework.name + "_adapter.cpp";
  const std::string source =
      fmt::format("{}{}", adapters::embedded_files().at("native.h"), adapters::embedded_files().at(name));
  Path library = prefix_of(framework) / fmt::format("adapter-{}.so", hash_text(source + changeable_headers(framework)));
  if (fs::exists(library)) return library;

  note(fmt::format("{}: compiling its adapter", framework.name));
  const InstallRecipe& recipe = framework.recipe;
  Words flags = {"-std=c++17", "-O2", "-Wall", "-Wextra", "-fPIC"};
  for (const std::string& folder : folders_within(framework, recipe.include_folders))
    flags.push_back("-isystem" + folder);
  write_file(prefix_of(framework) / "compile_flags.txt",
             fmt::format("{}\n", fmt::join(flags, "\n")));  // for clang-tidy
  for (const std::string& folder : folders_within(framework, recipe.library_folders)) flags.push_back("-L" + folder);
  const Path draft = Path(library).replace_extension(std::to_string(getpid()));
  run_program(joined(joined({"c++", "-shared", adapter_folder() / name, "-o", draft}, flags), recipe.linker_flags));
  fs::rename(draft, library);
  return library;
}

Path python_of(const Framework& framework) { return prefix_of(framework) / "python/bin/python"; }

void install_wheels(const Framework& framework) {
  run_program({"python3", "-m", "venv", prefix_of(framework) / "python"});
  run_program(joined({python_of(framework), "-I", "-m", "pip", "install", "--only-binary=:all:", kNumPy},
                     framework.recipe.wheels));
}

void install_conda_packages(const Path& folder, const Words& arguments) {
  run_program(
      joined({"micromamba", "create", "--yes", "--override-channels", "--channel=conda-forge", "--prefix", folder},
             arguments));
}

// With lists and archives of its own, apt needs no root and changes nothing of the system's.
void unpack_debian_packages(const Path& folder, const Words& packages) {
  const ScratchFolder scratch;
  const Path archives = scratch.path() / "archives";
  fs::create_directories(archives / "partial");
  fs::create_directories(scratch.path() / "lists/partial");
  const Words apt = {"apt-get",
                     "--quiet",
                     "-oDebug::NoLocking=1",
                     "-oAPT::Sandbox::User=root",
                     "-oDir::Cache=" + scratch.path().string(),
                     "-oDir::Cache::Archives=" + archives.string(),
                     "-oDir::State::Lists=" + (scratch.path() / "lists").string()};
  run_program(joined(apt, {"update"}));
  run_program(
      joined(joined(apt, {"install", "--yes", "--download-only", "--reinstall", "--no-install-recommends"}), packages));
  for (const Path& archive : fs::directory_iterator(archives)) {
    if (archive.extension() == ".deb") run_program({"dpkg-deb", "--extract", archive, folder});
  }
}

// Returns the CMake project.
Path build_from_source(const Framework& framework) {
  const InstallRecipe::SourceBuild& build = framework.recipe.source_build.value();
  const Path source = prefix_of(framework) / "source";
  const ScratchFolder scratch;
  run_program({python_of(framework), "-I", "-m", "pip", "download", "--no-deps", "--no-binary=" + build.package,
               "--dest", scratch.path(), build.package + "==" + framework.version});
  fs::create_directories(source);
  run_program({"tar", "--extract", "--strip-components=1", "--no-same-owner", "--directory", source, "--file",
               fs::directory_iterator(scratch.path())->path()});
  Path project = source / build.folder;
  run_program(joined({"cmake", "-S", project, "-B", project / "build"}, build.flags));
  run_program({"cmake", "--build", project / "build", "--target", build.target, "--parallel",
               std::to_string(machine().usable_cpus())});
  return project;
}

void check_own_project(const Framework& framework, const Path& project) {
  if (!framework.recipe.source_build) fail("--build: {} is not built from source", framework.name);
  for (const std::string& folder : joined(framework.recipe.include_folders, framework.recipe.library_folders)) {
    const Path within_project = Path(folder).lexically_relative("project");
    if (!fs::is_directory(project / within_project))
      fail("--build: '{}' has no folder {}", project.string(), within_project.string());
  }
  const Path inside = fs::weakly_canonical(project).lexically_relative(fs::weakly_canonical(prefix_of(framework)));
  if (*inside.begin() != "..") fail("--build: '{}' is in the folder that an install replaces", project.string());
}

Words installed_worker_command(const Framework& framework) {
  const Words python = {python_of(framework), "-E", "-s", "-B", adapter_folder() / "worker.py"};
  if (!framework.recipe.is_compiled()) return joined(python, {framework.name});
  const Words libraries = folders_within(framework, framework.recipe.library_folders);
  const bool has_own_script = adapters::embedded_files().contains(framework.name + "_adapter.py");
  return joined(joined({"/usr/bin/env", fmt::format("LD_LIBRARY_PATH={}", fmt::join(libraries, ":"))}, python),
                {has_own_script ? framework.name : "native", "--library", compiled_adapter(framework)});
}

FileDescriptor lock_prefix(const Framework& framework) {
  const Path path = prefix_of(framework) += ".lock";
  fs::create_directories(path.parent_path());
  check_writable(path);
  FileDescriptor lock(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666));
  if (flock(lock.number(), LOCK_EX | LOCK_NB) != 0) fail("another process is installing {}", framework.name);
  return lock;
}

}  // namespace

Path prefix_of(const Framework& framework) { return fs::absolute(data_directory()) / "engines" / framework.name; }

std::optional<std::string> installed_version(const Framework& framework) {
  const std::string stamp = read_stamp(framework);
  const std::vector<std::string_view> lines = split(stamp, '\n');
  if (lines.size() < 2 || lines[0] != kStampMark) return std::nullopt;
  if (framework.recipe.source_build && stamp.find(built_for()) == std::string::npos) return std::nullopt;
  return std::string(lines[1]);
}

bool is_up_to_date(const Framework& framework) {
  return read_stamp(framework) == stamp_text(framework, framework.version) && fs::exists(python_of(framework));
}

void install(const Framework& framework, const Path& project) {
  if (!project.empty()) check_own_project(framework, project);
  const auto tell_step = [&](std::string_view step) { note(fmt::format("{}: {}", framework.name, step)); };
  const Path prefix = prefix_of(framework);
  const InstallRecipe& recipe = framework.recipe;
  const FileDescriptor lock = lock_prefix(framework);
  fs::remove(prefix / kStamp);
  fs::remove_all(prefix);
  fs::create_directories(prefix);

  for (std::size_t i = 0; i < recipe.conda_packages.size(); ++i) {
    tell_step("fetching packages from conda-forge");
    install_conda_packages(prefix / fmt::format("conda{}", i), joined({"--no-deps"}, recipe.conda_packages[i]));
  }
  if (!recipe.debian_packages.empty()) {
    tell_step("fetching Debian's packages");
    unpack_debian_packages(prefix / "debian", recipe.debian_packages);
  }
  if (recipe.conda_environment.empty()) {
    tell_step("fetching wheels");
    install_wheels(framework);
  } else {
    tell_step("fetching packages from conda-forge");
    install_conda_packages(prefix / "python", recipe.conda_environment);
  }
  if (recipe.source_build) {
    if (project.empty()) tell_step("building it for this CPU, which takes a few minutes");
    fs::create_directory_symlink(project.empty() ? build_from_source(framework) : fs::canonical(project),
                                 prefix / "project");
  }
  const Words worker = installed_worker_command(framework);
  tell_step("checking that it starts");
  run_program(joined(worker, {"--only-import"}));
  const std::string own_version =
      project.empty() ? "" : "own-" + hash_text(fs::canonical(project).string()).substr(0, 8);
  write_file(prefix / kStamp, stamp_text(framework, project.empty() ? framework.version : own_version));
}

std::vector<std::string> framework_worker_command(const Framework& framework) {
  const std::string python = own_python(framework);
  // A user's build may lie on their PYTHONPATH or among their own packages, so their Python is not isolated.
  return python.empty() ? installed_worker_command(framework)
                        : Words{python, "-B", adapter_folder() / "worker.py", framework.name};
}

}  // namespace ridge
