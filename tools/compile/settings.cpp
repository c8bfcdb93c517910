#include "tools/compile/settings.h"

#include <cctype>

#include "support/error.h"
#include "support/text.h"

namespace ridge::compile {

Settings::Settings(const std::string& backend, const std::vector<Key>& keys, const std::vector<std::string>& given) {
  for (const Key& key : keys) values_[key.name] = key.default_value;
  for (const std::string_view setting : given) {
    const std::size_t equals = setting.find('=');
    if (equals == std::string_view::npos) fail("-c: '{}' is not KEY=VALUE", setting);
    const std::string_view written = trim(setting.substr(0, equals));
    std::string name = lower_case(written);
    if (name.starts_with(backend + ".")) name.erase(0, backend.size() + 1);
    if (!values_.contains(name)) {
      within(fmt::format("the {} backend", backend), [&] { fail_unknown("key", written, names_of(keys)); });
    }
    values_[name] = trim(setting.substr(equals + 1));
    if (values_[name].empty()) fail("-c: {} needs a value", written);
  }
  for (const Key& key : keys) {
    if (key.required && values_[key.name].empty()) fail("the {} backend needs -c {}=VALUE", backend, key.name);
  }
}

std::optional<Index> Settings::bytes(const std::string& key) const {
  static const std::map<std::string, int> shifts = {{"", 0},     {"b", 0},  {"k", 10},  {"kb", 10},
                                                    {"kib", 10}, {"m", 20}, {"mb", 20}, {"mib", 20}};
  const std::string value = lower_case(text(key));
  if (value.empty()) return std::nullopt;
  const std::size_t digits = std::min(value.find_first_not_of("0123456789"), value.size());
  const Index count = parse_number<Index>(value.substr(0, digits)).value_or(0);
  const auto shift = shifts.find(std::string(trim(value.substr(digits))));
  if (count < 1 || count > Index{1} << 40 || shift == shifts.end()) {
    fail("{}: '{}' is not a number of bytes, such as 65536, 64K or 2M", key, text(key));
  }
  return count << shift->second;
}

const std::string& Settings::identifier(const std::string& key) const {
  constexpr std::size_t kLongest = 40;
  const std::string& value = text(key);
  if (value.size() > kLongest || value != safe_name(value, "") ||
      std::isalpha(static_cast<unsigned char>(value[0])) == 0) {
    fail("{}: '{}' is not a letter followed by up to {} letters, digits and underscores", key, value, kLongest - 1);
  }
  return value;
}

}  // namespace ridge::compile
