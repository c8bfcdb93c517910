#include "models/core/input_sizes.h"

#include <map>
#include <string>
#include <vector>

#include "support/text.h"
#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

using testing::EndsWith;
using testing::Pair;

// `axes` is as "batch,3,,seq": a size, a name, or nothing for an open axis without one.
ModelInput declared(const std::string& name, std::string_view axes) {
  ModelInput input{name};
  for (const std::string_view axis : split(axes, ',')) {
    input.shape.push_back(parse_number<Index>(axis).value_or(0));
    input.dim_names.emplace_back(input.shape.back() == 0 ? axis : "");
  }
  return input;
}

// Of inputs that are called a, b, c...
std::string resolved(const std::vector<std::string_view>& inputs, const InputSizes& sizes = {}) {
  std::vector<ModelInput> all;
  all.reserve(inputs.size());
  for (const std::string_view axes : inputs) all.push_back(declared({static_cast<char>('a' + all.size())}, axes));
  std::string text;
  for (const ModelInput& input : InputResolver(sizes).resolve_all(all)) text += " " + shape_text(input.shape);
  return text.substr(1);
}

std::string refusal(const std::vector<std::string_view>& inputs, const InputSizes& sizes = {}) {
  return input_error([&] { resolved(inputs, sizes); });
}

TEST(InputSizes, ParsesFlagsWhoseNamesHoldSeparators) {
  EXPECT_THAT(parse_dim("a=b:0=16..64x2,100"), Pair("a=b:0", ElementsAre(16, 32, 64, 100)));
  EXPECT_THAT(parse_input_shape("x=y:0=1X3x8"), Pair("x=y:0", ElementsAre(1, 3, 8)));
  for (const char* text : {"seq", "=4", "seq=", "seq=0", "seq=a"}) {
    EXPECT_THAT(input_error([&] { parse_dim(text); }), HasSubstr("--dim"));
    EXPECT_THAT(input_error([&] { parse_input_shape(text); }), HasSubstr("--input-shape"));
  }
}

TEST(InputSizes, ReportsTheNamesOfTheFileAndIgnoresOthers) {
  const InputSizes sizes{.batch = 2, .dims = {{"seq", 5}, {"other", 9}}};
  InputResolver resolver(sizes);
  EXPECT_THAT(resolver.resolve("x", {0, 0, 4}, false, {"n", "seq", ""}), ElementsAre(2, 5, 4));
  EXPECT_THAT(resolver.resolve("y", {0, 128, 7}, false, {"n", "seq", "usual"}), ElementsAre(2, 5, 7));
  EXPECT_THAT(resolver.symbolic_dims(), ElementsAre(Pair("n", 2), Pair("seq", 5), Pair("usual", 7)));
}

TEST(InputSizes, AnyInputSizesTheNamesThatItShares) {
  EXPECT_EQ(resolved({"n,seq", "n,seq", "n"}, {.named = {{"b", {3, 7}}}}), "3x7 3x7 3");
  EXPECT_EQ(resolved({"n,h,w", "n,3,h,w"}, {.image = {{8, 6}}}), "1x8x6 1x3x8x6");
  EXPECT_EQ(resolved({"?,3,?,?", "?,2"}, {.named = {{"a", {2, 3, 8, 6}}}}), "2x3x8x6 2x2");
  EXPECT_THAT(refusal({"n,seq", "n,seq"}, {.in_order = {{1, 4}, {1, 5}}}),
              HasSubstr("'seq' is 4 in input 'a', and 5 in input 'b'"));
  EXPECT_THAT(refusal({"n,seq"}, {.named = {{"a", {1, 4}}}, .dims = {{"seq", 5}}}), HasSubstr("is 5 in --dim, and 4"));
}

TEST(InputSizes, FindsTheBatch) {
  const InputSizes four{.batch = 4, .dims = {{"seq", 9}}};
  EXPECT_EQ(resolved({"n,3"}, {.batch = 4, .dims = {{"n", 2}}}), "2x3");
  EXPECT_EQ(resolved({"seq,batch,8", "2,batch,16"}, four), "9x4x8 2x4x16");
  EXPECT_EQ(resolved({"2,n,16", "n,seq,8", "seq,seq"}, four), "2x4x16 4x9x8 9x9");
  EXPECT_EQ(resolved({"n,3", "1,2"}, four), "4x3 1x2");
  EXPECT_EQ(resolved({"8,3", "8,2"}, four), "4x3 4x2");
  EXPECT_EQ(resolved({"batch,3", "boxes,4"}, {.dims = {{"boxes", 300}}}), "1x3 300x4");
  EXPECT_EQ(resolved({"3,4", "4,5"}), "3x4 4x5");
  EXPECT_THAT(refusal({"3,4", "4,5"}, {.batch = 2}), HasSubstr("--input-shape"));
}

TEST(InputSizes, WorksOutSumsAndProducts) {
  const InputSizes sizes{.dims = {{"seq", 3}, {"past", 10}}};
  EXPECT_EQ(resolved({"n,past + seq", "n,2*seq + 1", "n,2,past,8"}, sizes), "1x13 1x7 1x2x10x8");
  EXPECT_EQ(resolved({"n,past + 1"}, {.dims = {{"past", 10}, {"past + 1", 20}}}), "1x20");
}

TEST(InputSizes, AMissingSizeComesWithTheFlagsToType) {
  EXPECT_THAT(refusal({"n,seq", "n,seq"}), EndsWith("with --dim=seq=128"));
  EXPECT_THAT(refusal({"n,past + seq", "n,seq", "n,2,past,8"}), EndsWith("with --dim=seq=128 --dim=past=128"));
  EXPECT_THAT(refusal({"n,seq", "n,total", "n,2,past,8"}), EndsWith("--dim=seq=128 --dim=total=256 --dim=past=128"));
  EXPECT_THAT(refusal({"n,(s0//2)"}), EndsWith("with --dim='(s0//2)'=128"));
  EXPECT_THAT(refusal({",,40"}), EndsWith("with --input-shape=a=1x128x40"));
  EXPECT_THAT(refusal({"n,3,h,w"}), EndsWith("with --shape=224x224 or --dim=h=224 --dim=w=224"));
}

}  // namespace
}  // namespace ridge
