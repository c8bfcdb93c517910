#include "graphs/ir/builder.h"
#include "models/formats/common/format.h"
#include "models/formats/conversion.h"
#include "test/tools/compile/fixture.h"

namespace ridge {
namespace {

using Selftest = CompileTest;

TEST_F(Selftest, SeesAScoreBesideBoxes) {
  Builder builder;
  const ValueId x = builder.input("x", {1, 1, 8, 8});
  const ValueId scores = builder.activate(x, {Activation::sigmoid});
  builder.output("y", builder.add(Concat{1}, {scores, builder.with_scalar(Binary::multiply, x, 1280)}));
  compile(convert(builder.finish(), format_for_writing("model.onnx"), "model.onnx").save(folder_.path()),
          {"-f", "selftest"});
  build_and_run("-O0");
  const Outcome outcome = shell(R"(sed -i '/expected_0\[\]/{n;s/^  [^,]*,/  1,/}' main.c && cc *.c -lm && ./a.out)");
  EXPECT_EQ(outcome.status, 1);
  EXPECT_THAT(outcome.err, HasSubstr("selftest FAILED"));
}

}  // namespace
}  // namespace ridge
