#include "tools/bundle/packing.h"

#include <algorithm>
#include <array>

#include "bench/remote/executable.h"
#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/archives.h"
#include "support/io/hash.h"
#include "support/system/process.h"
#include "support/text.h"

namespace ridge {
namespace bundle_scripts {
const std::map<std::string_view, std::string_view>& embedded_files();
}

namespace {

using Files = std::map<std::string, std::string>;

// These share private symbols with libc.so.6, so a driver that loads one must get it from the same glibc.
constexpr std::array kPartsOfGlibc = {"libc.so.6",   "libm.so.6",       "libmvec.so.1",   "libdl.so.2",  "librt.so.1",
                                      "libanl.so.1", "libpthread.so.0", "libresolv.so.2", "libutil.so.1"};

// The launcher chooses between the machine's C and C++ libraries and these, so each has a folder of its own.
Path place_of(const std::string& library) {
  if (library.starts_with("ld-linux") || std::ranges::count(kPartsOfGlibc, library) > 0) return "lib/c/" + library;
  return (library.starts_with("libstdc++.") || library.starts_with("libgcc_s.") ? "lib/c++/" : "lib/") + library;
}

Files collect_files(const Bundle::FolderContents& programs) {
  Files files;
  Bundle::FolderContents libraries;
  for (const auto& [name, program] : programs) {
    files["bin/" + name] = bundle_scripts::embedded_files().at("launcher.sh");
    files["bin/" + name + ".bin"] = read_file(program);
    libraries.merge(libraries_of(program));
  }
  const Path glibc = libraries.at("libc.so.6").parent_path();
  for (const char* part : kPartsOfGlibc) {
    if (std::filesystem::exists(glibc / part)) libraries.emplace(part, glibc / part);
  }
  for (const auto& [name, library] : libraries) files[place_of(name)] = read_file(library);
  return files;
}

std::string tar_of(const Files& files) { return pack_tar({files.begin(), files.end()}); }

// The programs have most of their code in common, so the dictionary is larger than any of them.
std::string compress(const Path& xz, std::string_view bytes) {
  const Subtask compressing(fmt::format("compressing {} MiB", bytes.size() >> 20));
  const MemoryFile input;
  write_file(input.path(), bytes);
  Captured result =
      capture_program({xz, "--stdout", "--threads=0", "--x86", "--lzma2=preset=1,dict=32MiB", input.path()});
  if (!result.ending.failure().empty())
    fail<std::runtime_error>("xz {}: {}", result.ending.failure(), trim(result.err));
  return std::move(result.out);
}

// The script names each value between two '@'.
std::string header_for(const std::string& tar, const std::string& architecture) {
  std::string header(bundle_scripts::embedded_files().at("header.sh"));
  const auto fill_in = [&](const std::string& name, const std::string& value) {
    const std::string mark = '@' + name + '@';
    for (std::size_t at = 0; (at = header.find(mark, at)) != std::string::npos;) header.replace(at, mark.size(), value);
  };
  fill_in("hash", hash_text(tar).substr(0, 8));
  fill_in("architecture", architecture);
  fill_in("tar_line", std::to_string(std::ranges::count(header, '\n') + 1));
  fill_in("bytes", std::to_string(tar.size()));
  return header;
}

}  // namespace

std::string pack_bundle(const Bundle::FolderContents& programs) {
  const std::optional<Path> xz = find_program("xz");
  if (!xz) fail("xz is needed, and is not on the PATH");
  Files outer = {{"xz/xz", read_file(*xz)}, {"files.tar.xz", compress(*xz, tar_of(collect_files(programs)))}};
  for (const auto& [name, library] : libraries_of(*xz)) outer["xz/" + name] = read_file(library);
  const std::string tar = tar_of(outer);
  return header_for(tar, architecture_of(programs.begin()->second)) + tar;
}

}  // namespace ridge
