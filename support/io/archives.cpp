#include "support/io/archives.h"

#include <archive.h>
#include <archive_entry.h>

#include <memory>

#include "support/error.h"

namespace ridge {
namespace {

std::optional<std::map<std::string, std::string>> unpack(std::string_view bytes, int (*support_format)(archive*),
                                                         la_int64_t room) {
  const std::unique_ptr<archive, decltype(&archive_free)> reader(archive_read_new(), archive_free);
  support_format(reader.get());
  if (archive_read_open_memory(reader.get(), bytes.data(), bytes.size()) != ARCHIVE_OK) return std::nullopt;
  std::map<std::string, std::string> files;
  archive_entry* entry = nullptr;
  int status = ARCHIVE_OK;
  while ((status = archive_read_next_header(reader.get(), &entry)) == ARCHIVE_OK) {
    const la_int64_t size = archive_entry_size(entry);
    const char* name = archive_entry_pathname(entry);
    if (archive_entry_filetype(entry) != AE_IFREG || name == nullptr || size < 0 || size > room) return std::nullopt;
    room -= size;
    std::string contents(size, '\0');
    if (archive_read_data(reader.get(), contents.data(), size) != size) return std::nullopt;
    if (!files.emplace(name, std::move(contents)).second) return std::nullopt;
  }
  return status == ARCHIVE_EOF ? std::optional(std::move(files)) : std::nullopt;
}

}  // namespace

std::string pack_tar(const std::map<std::string, std::string_view>& files) {
  std::string bytes;
  const std::unique_ptr<archive, decltype(&archive_free)> tar(archive_write_new(), archive_free);
  const auto check = [&](la_ssize_t status) {
    if (status < 0) fail<std::runtime_error>("cannot make a tar file: {}", archive_error_string(tar.get()));
  };
  const auto append = [](archive* /*tar*/, void* target, const void* piece, std::size_t size) -> la_ssize_t {
    static_cast<std::string*>(target)->append(static_cast<const char*>(piece), size);
    return static_cast<la_ssize_t>(size);
  };
  check(archive_write_set_format_gnutar(tar.get()));
  check(archive_write_open(tar.get(), &bytes, nullptr, append, nullptr));
  for (const auto& [name, contents] : files) {
    const std::unique_ptr<archive_entry, decltype(&archive_entry_free)> entry(archive_entry_new(), archive_entry_free);
    archive_entry_set_pathname(entry.get(), name.c_str());
    archive_entry_set_mode(entry.get(), AE_IFREG | 0644);
    archive_entry_set_size(entry.get(), std::ssize(contents));
    check(archive_write_header(tar.get(), entry.get()));
    check(archive_write_data(tar.get(), contents.data(), contents.size()));
  }
  check(archive_write_close(tar.get()));
  return bytes;
}

std::optional<std::map<std::string, std::string>> unpack_tar(std::string_view bytes) {
  return unpack(bytes, archive_read_support_format_tar, std::ssize(bytes));  // a sparse file may claim any size
}

std::optional<std::map<std::string, std::string>> unpack_zip(std::string_view bytes, std::int64_t limit) {
  return unpack(bytes, archive_read_support_format_zip_seekable, limit);
}

}  // namespace ridge
