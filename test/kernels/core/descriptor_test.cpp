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
  EXPECT_THAT(error("ic8ih4oc8kh"), HasSubstr("kh has no number"));
  EXPECT_THAT(error("12x128x64"), HasSubstr("two operands"));
  EXPECT_THAT(error("4t:4x2"), HasSubstr("not a matrix"));
  EXPECT_THAT(error("2x4x3:3x3x4"), HasSubstr("cannot be multiplied"));
  EXPECT_THAT(error("4x3:3x2:4x3"), HasSubstr("its result is 4x2"));
  EXPECT_THAT(error("h4kv3q2k2d2"), HasSubstr("do not match"));
  EXPECT_THAT(error("h4q2k2d2_casual"), HasSubstr("'casual'"));
  EXPECT_THAT(error("layer_"), HasSubstr("expected sizes"));
  EXPECT_THAT(error("softmax_4x4_axis2"), HasSubstr("axis"));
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

TEST(Descriptors, OfTransformersAndDecodersHaveOneSpelling) {
  for (const char* text : {"12x128x64:12x64x128", "2x1x5x7t:1x3x7x9t", "h12q128k128d64", "h8kv2q1k9d4dv6_causal_hmask",
                           "h2q3k4d5_qmask", "layer_197x768", "rms_1x64", "group_g4ic8ih5iw7", "softmax_3x5x7_axis1",
                           "softmax_1x21x8x8_axis1", "deconv_g2ic4ih5oc6kh4sh2ph1", "deconv_ic4ih5oc6oh10kh3sh2ph1"}) {
    EXPECT_EQ(respelled(text), text);
  }
  EXPECT_EQ(respelled("1x12x8x4:1x12x4x8:1x12x8x8_n\"bert:qk*12\""), "12x8x4:12x4x8");
  EXPECT_EQ(respelled("mb2h4kv4q1k8d2dv2_qmask_causal"), "h4q1k8d2_causal_mask");
  EXPECT_EQ(respelled("layer_2x3x8"), "layer_6x8");
  EXPECT_EQ(respelled("group_g2ic4ih3iw3"), "group_g2ic4ih3");
  EXPECT_EQ(respelled("softmax_12x128x128"), "softmax_1536x128");
  EXPECT_EQ(respelled("softmax_2x3x4x5_axis2"), "softmax_6x4x5_axis1");
  EXPECT_EQ(respelled("deconv_mb8ic4ih5oc6oh10kh4sh2"), "deconv_ic4ih5oc6kh4sh2ph1");
}

TEST(Descriptors, NameTheDeconvolutionsThatTheyWereMadeFrom) {
  RandomGenerator random(1);
  for (int i = 0; i < 500; ++i) {
    const auto slide = [&] {
      return Slide{random.between(1, 4), random.between(1, 3), random.between(1, 2), random.between(0, 2),
                   random.between(0, 2)};
    };
    const Deconv deconv{6, {slide(), slide()}, random.between(1, 2), {random.between(0, 2), random.between(0, 2)}};
    const Problem problem = make_problem(deconv, {{1, 4, random.between(5, 6), random.between(5, 6)}});
    const Problem read = descriptor_of(problem).item;
    ASSERT_EQ(read.output, problem.output) << descriptor_text(problem);
    for (const int axis : {0, 1}) {
      ASSERT_EQ(std::get<Deconv>(read.op).window[axis].source(1, 1), deconv.window[axis].source(1, 1));
    }
  }
}

TEST(Descriptors, HaveABatchOfWholeItems) {
  const auto inputs = [](const char* text) { return parse_descriptor(text).with_batch(3).inputs; };
  EXPECT_THAT(inputs("2x5x7:1x7x9t"), ElementsAre(Shape{3, 2, 5, 7}, Shape{3, 1, 9, 7}));
  EXPECT_THAT(inputs("h2kv1q5k7d4_mask"),
              ElementsAre(Shape{3, 2, 5, 4}, Shape{3, 1, 7, 4}, Shape{3, 1, 7, 4}, Shape{3, 1, 1, 7}));
  EXPECT_THAT(inputs("layer_5x8"), ElementsAre(Shape{15, 8}, Shape{1, 8}, Shape{1, 8}));
  const Descriptor windows = descriptor_of(make_problem(Attention{3, 3}, std::vector(3, Shape{64, 49, 96})));
  EXPECT_EQ(descriptor_text(windows.item), "h3q49k49d32");
  EXPECT_EQ(windows.batch, 64);
  EXPECT_FALSE(has_descriptor(make_problem(Lrn(), {{1, 3, 5, 5}})));
}

}  // namespace
}  // namespace ridge
