#include "bench/harness/refusals.h"

#include "support/cli/console.h"
#include "support/error.h"
#include "support/io/input_guard.h"

namespace ridge {
namespace {

constexpr std::string_view kRefusalMark = "\036refused ";

}  // namespace

std::exception_ptr Refusals::attempt(const std::string& label, const std::function<void()>& load) {
  try {
    load();
    return nullptr;
  } catch (const OutputIsInput&) {
    throw;
  } catch (const std::exception&) {
    if (labels_.insert(label).second) firsts_.push_back(std::current_exception());
    return std::current_exception();
  }
}

void Refusals::warn_or_throw(bool any_loaded) const {
  for (const std::exception_ptr& refusal : firsts_) {
    if (!any_loaded) std::rethrow_exception(refusal);
    warn(fmt::format("{}; the other rows still run", reason_of(refusal)));
  }
}

Row refused(Row row, const std::exception_ptr& refusal) {
  row.device = nullptr;
  row.prepare = [refusal](bool /*again*/) -> std::unique_ptr<PreparedRow> { std::rethrow_exception(refusal); };
  return row;
}

std::string reason_of(const std::exception_ptr& refusal) {
  try {
    std::rethrow_exception(refusal);
  } catch (const std::bad_alloc&) {
    return "out of memory";
  } catch (const std::exception& error) {
    return error.what();
  }
}

std::string refusal_argument(const std::exception_ptr& refusal) {
  try {
    std::rethrow_exception(refusal);
  } catch (const Unsupported& reason) {
    return fmt::format("{}{}{}", kRefusalMark, kSkipped, reason.what());
  } catch (const std::exception&) {
    return fmt::format("{}{}", kRefusalMark, reason_of(refusal));
  }
}

bool is_refusal_argument(const std::string& argument) { return argument.starts_with(kRefusalMark); }

void throw_if_refusal(const std::string& argument) {
  if (!is_refusal_argument(argument)) return;
  const std::string reason = argument.substr(kRefusalMark.size());
  if (reason.starts_with(kSkipped)) throw Unsupported(reason.substr(kSkipped.size()));
  throw InputError(reason);
}

}  // namespace ridge
