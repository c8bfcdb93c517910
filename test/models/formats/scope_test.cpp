#include "models/formats/common/scope.h"

#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

Scope scope_of(const std::vector<LayerLinks>& layers, const ModelOptions& options = {}) {
  const std::map<std::string, LayerRole> roles = {{"in", LayerRole::input},
                                                  {"op", LayerRole::supported},
                                                  {"boxes", LayerRole::detection},
                                                  {"priors", LayerRole::anchors}};
  const auto role = [&](const std::string& type) {
    return roles.contains(type) ? roles.at(type) : LayerRole::unsupported;
  };
  return find_scope(layers, unread_tensors(layers), role, options);
}

TEST(Scopes, EndAtTheInputsOfADetectionLayerLessItsAnchors) {
  const Scope scope = scope_of({{"in", "i", {}, {"x"}},
                                {"op", "a", {"x"}, {"y"}},
                                {"op", "in place", {"y"}, {"y"}},
                                {"priors", "p", {"y"}, {"p"}},
                                {"odd", "q", {"p"}, {"q"}},
                                {"boxes", "d", {"y", "q"}, {"found"}},
                                {"op", "b", {"x"}, {"z"}}});
  EXPECT_THAT(scope.order, ElementsAre(0, 1, 2, 6));
  EXPECT_THAT(scope.outputs, ElementsAre("y", "z"));
  EXPECT_THAT(scope.notes, ElementsAre(HasSubstr("'d'")));
}

TEST(Scopes, CutOutThePartThatRuns) {
  const std::vector<LayerLinks> layers = {
      {"in", "i", {}, {"x"}}, {"fft", "f", {"x"}, {"a"}}, {"op", "o", {"a"}, {"b"}}, {"loop", "l", {"b"}, {"c"}}};
  EXPECT_EQ(input_error([&] { scope_of(layers); }), "unsupported operators: fft, loop");
  EXPECT_EQ(input_error([&] { scope_of(layers, {.tensors = {"b"}}); }), "unsupported operators: fft");
  EXPECT_THAT(input_error([&] { scope_of(layers, {.tensors = {"bb"}}); }), HasSubstr("did you mean 'b'"));
  const Scope scope = scope_of(layers, {.sizes = {.named = {{"a", {1, 4}}}}, .tensors = {"b"}});
  EXPECT_THAT(scope.order, ElementsAre(2));
  EXPECT_THAT(scope.fed, ElementsAre("a"));
  EXPECT_FALSE(scope.keeps_input("x"));
}

TEST(Scopes, SortLayersAndNameOneOnACycle) {
  EXPECT_THAT(scope_of({{"op", "b", {"y"}, {"z"}}, {"op", "a", {"x"}, {"y"}}, {"in", "i", {}, {"x"}}}).order,
              ElementsAre(2, 1, 0));
  EXPECT_THAT(input_error([] {
                scope_of({{"op", "after", {"y"}, {"z"}}, {"op", "on", {"x"}, {"y"}}, {"op", "on", {"y"}, {"x"}}});
              }),
              HasSubstr("layer 'on' depends on its own output"));
}

}  // namespace
}  // namespace ridge
