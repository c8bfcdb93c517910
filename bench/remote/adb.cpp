#include "bench/remote/adb.h"

#include <fmt/format.h>

#include <map>

#include "support/error.h"
#include "support/system/process.h"
#include "support/text.h"

namespace ridge {
namespace {

// By serial. A line of adb's own, such as its heading, has no tab.
std::map<std::string, std::string> states_of_phones() {
  constexpr double kPatience = 30;  // it may have to start its server
  const Captured listed = capture_program({"adb", "devices"}, kPatience);
  if (const std::string failure = listed.ending.failure(); !failure.empty()) {
    fail("'adb devices' {}: {}", failure, printable(split(trim(listed.err), '\n').back()));
  }
  std::map<std::string, std::string> states;
  for (const std::string_view line : split(listed.out, '\n')) {
    const std::vector<std::string_view> fields = split(trim(line), '\t');
    if (fields.size() == 2) states[printable(fields[0])] = printable(fields[1]);
  }
  return states;
}

}  // namespace

std::string usable_phone(const std::string& wanted) {
  const std::map<std::string, std::string> states = states_of_phones();
  if (states.empty()) fail("adb finds no device; connect one, and switch on its USB debugging");
  const std::string serials = fmt::format("{}", fmt::join(keys_of(states), ", "));
  if (wanted.empty() && states.size() > 1) fail("adb finds several devices ({}); name one as adb://SERIAL", serials);
  const auto phone = wanted.empty() ? states.begin() : states.find(wanted);
  if (phone == states.end()) fail("adb does not find the device {}, but only {}", wanted, serials);
  const auto& [serial, state] = *phone;
  if (state == "unauthorized")
    fail("the device {} is not authorised; unlock it, and allow USB debugging from this computer", serial);
  if (state != "device") fail("adb cannot use the device {}, whose state is: {}", serial, state);
  return serial;
}

bool is_usable_phone(const std::string& serial) { return states_of_phones()[serial] == "device"; }

}  // namespace ridge
