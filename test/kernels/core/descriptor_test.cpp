#include "kernels/core/descriptor.h"

#include "test/helpers/fixtures.h"
#include "test/helpers/random.h"

namespace ridge {
namespace {

std::string respelled(const std::string& text) { return descriptor_text(parse_descriptor(text).item); }

TEST(Descriptors, HaveOneSpelling) {
  EXPECT_EQ(respelled("mb50ic64ih56oc64oh56kh3ph1n\"resnet_50:res2a*3\""), "ic64ih56oc64kh3ph1");
  EXPECT_EQ(respelled("mb32_g1ic3oc32_ih224oh112kh3sh2dh0ph1_iw224ow112kw3sw2dw0pw1_n\"a\""), "ic3ih224oc32kh3sh2ph1");
  EXPECT_EQ(respelled("IC64IH56OC64OH56KH3"), "ic64ih56oc64kh3ph1");
  EXPECT_EQ(respelled("ic3ih224oc8oh112kh3sh2ph0"), "ic3ih224oc8oh112kh3sh2");
  EXPECT_EQ(respelled("g2ic4ih9iw7oc6kh1kw3pw1dw1"), "g2ic4ih9iw7oc6kh1kw3pw1dw1");
  EXPECT_EQ(respelled("m1n1000k1024"), "m1n1000k1024");
  EXPECT_EQ(respelled("max_ic64ih112oh55kh3sh2"), "max_ic64ih112kh3sh2");
  EXPECT_EQ(respelled("avg_p_ic8ih7kh7"), "avg_ic8ih7kh7");
  EXPECT_EQ(parse_descriptor("mb50ic64ih56oc64kh1").batch, 50);
}

TEST(Descriptors, NameTheWorkThatTheyWereMadeFrom) {
  RandomGenerator random(1);
  for (int i = 0; i < 2000; ++i) {
    const Shape input = {1, 4, random.between(1, 12), random.between(1, 12)};
    const bool pooling = random.one_in(2);
    const Window window = {random.slide(input[2], pooling), random.slide(input[3], pooling)};
    const Pool pool{Pool::average, window, random.one_in(2), {random.between(0, window[0].pad_after), 0}};
    const Problem problem = make_problem(pooling ? Op(pool) : Conv{6, window, random.between(1, 2)}, {input});
    const std::string text = descriptor_text(problem);
    const Problem read = parse_descriptor(text).item;
    ASSERT_EQ(read.output, problem.output) << text;
    ASSERT_EQ(descriptor_text(read), text);
    for (Index y = 0; pooling && y < problem.output[2]; ++y) {
      ASSERT_EQ(std::get<Pool>(read.op).divisor(0, y, input[2]), pool.divisor(0, y, input[2])) << text;
    }
  }
}

TEST(Descriptors, RefuseNonsenseWithTheCause) {
  const auto error = [](const char* text) { return input_error([&] { parse_descriptor(text); }); };
  EXPECT_THAT(error("ic64ih56kh3"), HasSubstr("oc is missing"));
  EXPECT_THAT(error("ic8id4ih4oc8kd1kh1"), HasSubstr("'id'"));
  EXPECT_THAT(error("g3ic8ih4oc8kh1"), HasSubstr("3 groups"));
  EXPECT_THAT(error("ic8ih2oc8kh3"), HasSubstr("too small"));
  EXPECT_THAT(error("ic8ih9oc8oh2kh3ph1"), HasSubstr("oh2"));
  EXPECT_THAT(error("ic8ih4oc8kh1sh0"), HasSubstr("stride 0"));
  EXPECT_THAT(error("m999999n999999k1"), HasSubstr("limit"));
  EXPECT_THAT(error("mb0ic8ih4oc8kh1"), HasSubstr("under 1"));
}

TEST(Descriptors, ComeFromFilesAsPeopleSaveThem) {
  const TemporaryFolder folder;
  const std::string text = "\xEF\xBB\xBF# list\r\n\r\n\tic8ih4oc8kh1n\"first layer\"  # note\r\nm1n2k3\r\n";
  EXPECT_EQ(read_descriptors(folder.write("list", text)).size(), 2U);
  EXPECT_THAT(input_error([&] { read_descriptors(folder.write("bad", "m1n2k3\nm1n2\n")); }), HasSubstr("bad:2"));
}

TEST(Descriptors, ReadEveryListOfTheCorpus) {
  RIDGE_NEED_CORPUS();
  for (const auto& entry : std::filesystem::directory_iterator(corpus() / "benchdnn")) {
    EXPECT_GE(read_descriptors(entry.path()).size(), 5U) << entry.path();
  }
}

TEST(Descriptors, MatMulAndDeconvHaveNone) {
  EXPECT_FALSE(has_descriptor(make_problem(MatMul(), {{2, 9, 5}, {2, 5, 19}})));
  EXPECT_FALSE(has_descriptor(make_problem(Deconv{4}, {{1, 3, 5, 5}})));
}

}  // namespace
}  // namespace ridge
