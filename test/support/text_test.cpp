#include "support/text.h"

#include "support/cli/command.h"
#include "support/cli/table.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

TEST(Lists, HaveThreeForms) {
  EXPECT_THAT(parse_list("--n", "1,2,4"), ElementsAre(1, 2, 4));
  EXPECT_THAT(parse_list("--n", "1..4"), ElementsAre(1, 2, 3, 4));
  EXPECT_THAT(parse_list("--n", "1..32x2"), ElementsAre(1, 2, 4, 8, 16, 32));
  EXPECT_THAT(parse_list("--n", "2, 1..3, 3..30X3"), ElementsAre(2, 1, 3, 9, 27));
}

TEST(Lists, RefuseNonsenseByName) {
  for (const char* bad : {"", "0", "-1", "a", "1,,2", "4..1", "1..", "..4", "1..8x1", "1..8x", "2x2", "1.5",
                          "99999999999999999999", "1..1000000"}) {
    EXPECT_THAT(input_error([&] { parse_list("--threads", bad); }), HasSubstr("--threads")) << bad;
  }
}

TEST(Names, SuggestTheNearest) {
  const std::vector<std::string> known = {"resnet18", "resnet50", "mobilenet", "mobilenet_v2"};
  EXPECT_EQ(nearest_name("resnet5", known), "resnet50");
  EXPECT_EQ(nearest_name("MobileNetV2", known), "mobilenet_v2");
}

TEST(Tables, LineUpAndKeepControlCharactersOut) {
  EXPECT_EQ(format_table({{"a", "1"}, {"b\033[2J", "100"}}, "<>"), "a        1\nb?[2J  100\n");
}

TEST(Lines, WrapAtSpacesOutsideQuotes) {
  EXPECT_EQ(wrapped("one two three four", 9), "one two\n  three\n  four\n");
  EXPECT_EQ(wrapped("see 'my own file', then go", 10), "see\n  'my own file',\n  then go\n");
  EXPECT_EQ(wrapped("it's 'not closed", 9), "it's 'not\n  closed\n");
}

TEST(Tables, GiveTimesInThreeDigits) {
  EXPECT_EQ(format_seconds(0.01234), "12.3 ms");
  EXPECT_EQ(format_seconds(0.0009999), "1.00 ms");
  EXPECT_EQ(format_seconds(1.8e-9), "1.80 ns");
  EXPECT_EQ(format_seconds(120), "120 s");
}

}  // namespace
}  // namespace ridge
