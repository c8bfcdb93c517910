// The headline chart: the speed of each winner beside its nearest rival's or, where none has a rival, their times.
#include <fmt/format.h>

#include <algorithm>

#include "support/error.h"
#include "support/io/json_output.h"
#include "support/numeric/statistics.h"
#include "support/text.h"
#include "tools/report/writers.h"

namespace ridge {
namespace {

constexpr std::size_t kMostSubjects = 40;
constexpr std::size_t kLongestName = 48;
constexpr double kLetterWidth = 7.2;
constexpr double kBarRoom = 420;
constexpr double kLabelRoom = 260;
constexpr double kTop = 46;
constexpr double kBarHeight = 16;
constexpr double kGap = 8;

std::string xml_text(std::string_view raw) {
  std::string text;
  // XML must be valid UTF-8, which the JSON library sees to.
  for (const char letter : Json::parse(json_text(printable(raw))).get<std::string>()) {
    text +=
        letter == '<' || letter == '>' || letter == '&' ? fmt::format("&#{};", int{letter}) : std::string(1, letter);
  }
  return text;
}

std::string label_at(double x, double y, std::string_view text, std::string_view attributes = "") {
  return fmt::format("<text x=\"{:.0f}\" y=\"{:.0f}\"{}>{}</text>\n", x, y, attributes, xml_text(text));
}

std::string bar_at(double x, double y, double length, std::string_view colour, std::string_view label) {
  return fmt::format("<rect x=\"{:.0f}\" y=\"{:.0f}\" width=\"{:.1f}\" height=\"{}\" fill=\"{}\"/>\n", x, y, length,
                     kBarHeight - 1, colour) +
         label_at(x + length + 6, y + 12, label);
}

std::string caption_of(const Entry& entry) {
  return fmt::format("{}{}{}", entry.name.contender, entry.name.contender.empty() ? "" : ", ",
                     format_seconds(entry.seconds()));
}

}  // namespace

std::string write_chart(const Results& results) {
  std::vector<Winner> winners = find_winners(results);
  if (winners.empty()) fail("no benchmark gave a time with a checked and useful answer, so there is nothing to draw");
  std::vector<double> speedups;
  for (const Winner& winner : winners) {
    if (const std::optional<double> speedup = winner.speedup()) speedups.push_back(*speedup);
  }
  const auto length_of = [&](const Winner& winner) {
    return speedups.empty() ? winner.best->seconds() : winner.speedup().value_or(1);
  };
  std::ranges::stable_sort(winners, std::greater(), length_of);
  std::string title =
      speedups.empty()
          ? "Time"
          : fmt::format("The fastest engine's speed beside its nearest rival's: {:.2f} times, as a geometric mean",
                        geometric_mean(speedups));
  if (winners.size() > kMostSubjects) title += fmt::format(" ({} of {})", kMostSubjects, winners.size());
  winners.resize(std::min(winners.size(), kMostSubjects));

  double left = 0;
  for (Winner& winner : winners) {
    if (winner.subject.size() > kLongestName) winner.subject.replace(kLongestName - 3, std::string::npos, "...");
    left = std::max(left, 20 + kLetterWidth * static_cast<double>(winner.subject.size()));
  }
  const double unit = kBarRoom / length_of(winners[0]);
  std::string body = label_at(12, 26, title, R"( font-size="15" font-weight="bold")");
  double y = kTop;
  for (const Winner& winner : winners) {
    const std::optional<double> speedup = winner.speedup();
    body += label_at(left - 8, y + (speedup ? 20 : 12), winner.subject, R"( text-anchor="end")");
    body += bar_at(left, y, unit * length_of(winner), "#0072b2",
                   caption_of(*winner.best) +
                       (winner.is_tie() ? ": a tie" : (speedup ? fmt::format(": {:.2f} times", *speedup) : "")));
    if (speedup) body += bar_at(left, y += kBarHeight, unit, "#bbb", caption_of(*winner.rival));
    y += kBarHeight + kGap;
  }
  const std::string size = fmt::format(R"(width="{:.0f}" height="{:.0f}")", left + kBarRoom + kLabelRoom, y);
  return fmt::format(
      "<svg xmlns=\"http://www.w3.org/2000/svg\" {0} font-family=\"sans-serif\" font-size=\"12\">\n<rect {0} "
      "fill=\"#fff\"/>\n{1}</svg>\n",
      size, body);
}

}  // namespace ridge
