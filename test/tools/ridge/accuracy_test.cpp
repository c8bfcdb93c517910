#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "graphs/ir/builder.h"
#include "models/formats/conversion.h"
#include "support/io/npy.h"
#include "test/helpers/process.h"

namespace ridge {
namespace {

using Json = nlohmann::json;
using Words = std::vector<std::string>;

// The model's six scores are an image's six pixels.
class Accuracy : public ProgramTest {
 protected:
  Accuracy() {
    Builder builder;
    const ValueId x = builder.input("x", {1, 1, 1, 6});
    Tensor identity{{6, 1, 1, 6}, std::vector<float>(36)};
    for (int i = 0; i < 6; ++i) identity.values[7 * i] = 1;
    builder.output("scores", builder.add(Conv{6, {Slide{1}, Slide{6}}}, {x}, {Constant(identity)}));
    model_ = convert(builder.finish(), format_for_writing("model.onnx"), "model.onnx").save(folder_.path());
  }

  // The best class is `best`, and the worst is the one before it.
  static std::vector<float> pixels(int best) {
    std::vector<float> levels(6);
    for (int i = 0; i < 6; ++i) levels[(best + i) % 6] = static_cast<float>(250 - 40 * i);
    return levels;
  }

  void add_image(const std::string& name, int best) const {
    folder_.write("data/" + name, fmt::format("P2 6 1 255\n{}\n", fmt::join(pixels(best), " ")));
  }

  // Against the labels 0, 1, 2 and 3, two are right, one is second, and one is last.
  void add_four_images(const Words& names) const {
    for (std::size_t i = 0; i < 4; ++i) add_image(names[i], kBest[i]);
  }

  void add_four_arrays(const std::string& inputs, const std::string& labels) const {
    Tensor all{{4, 6}};
    for (const int best : kBest) std::ranges::copy(pixels(best), std::back_inserter(all.values));
    write_npy(folder_.write(inputs, ""), all);
    write_npy(folder_.write(labels, ""),
              Tensor::of_integers({4}, DataType::i64, std::vector<std::int64_t>{0, 1, 2, 3}));
  }

  Words command(const Words& options = {}) const {
    Words words = {"ridge", "accuracy", model_, "--data", folder_.path("data"), "--threads=1"};
    words.insert(words.end(), options.begin(), options.end());
    return words;
  }

  Json rows(Words options = {}) const {
    options.emplace_back("--json");
    const Outcome outcome = run(command(options));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return Json::parse(outcome.out)["rows"];
  }

  void expect_the_four(const Words& options = {}) const {
    const Json row = rows(options).at(0);
    EXPECT_EQ(row["samples"], 4);
    EXPECT_EQ(row["top1"], 0.5);
    EXPECT_EQ(row["top5"], 0.75);
    EXPECT_EQ(row["top1_agreement"], 1);
  }

  static constexpr std::array kBest = {0, 1, 1, 4};
  std::string model_;
};

TEST_F(Accuracy, TakesClassesFromNumberedFolders) {
  add_four_images({"0/a.pgm", "1/b.PGM", "2/c.pgm", "3/deeper/d.pgm"});
  expect_the_four();
  const Json interval = rows()[0]["top1_interval"];
  EXPECT_NEAR(interval[0].get<double>(), 0.1500, 1e-4);
  EXPECT_NEAR(interval[1].get<double>(), 0.8500, 1e-4);
  EXPECT_EQ(rows({"--label-offset=1"})[0]["top1"], 0.25);
  EXPECT_FALSE(rows({"--labels=none"})[0].contains("top1"));
  EXPECT_THAT(run(command()).out, testing::ContainsRegex("simd +f32 +50.00% \\(15.0-85.0\\) +75.00%"));
}

TEST_F(Accuracy, NumbersNamedFoldersByAListOrElseInOrder) {
  add_four_images({"ant/a.pgm", "bee/b.pgm", "cat/c.pgm", "dog/d.pgm"});
  expect_refusal(command(), "the data has 4 classes, such as 'ant', and the model has 6");
  folder_.write("data/classes.txt",
                "\xEF\xBB\xBF"
                "Ant\r\nbee, a flier\r\n\r\ncat\r\ndog\r\neel\r\nfox\r\n");
  expect_the_four();
  std::filesystem::remove(folder_.path("data/classes.txt"));
  add_image("eel/e.pgm", 4);
  add_image("fox/f.pgm", 5);
  EXPECT_NEAR(rows()[0]["top1"].get<double>(), 4.0 / 6, 1e-9);
}

TEST_F(Accuracy, ReadsAListAsUsersSaveIt) {
  add_four_images({"a.pgm", "b c.pgm", "images/c.pgm", "d.pgm"});
  for (const char* list : {"d.pgm 3\na.pgm 0\nb c.pgm 1\nimages/c.pgm 2\nabsent.pgm 5\n",
                           "\xEF\xBB\xBF"
                           "file,label\r\nA.PGM,0\r\n\r\n\"b c.pgm\",1\r\nimages\\c.pgm, 2\r\nd,3",
                           "# a comment\n./a.pgm\t0\nb c.pgm\t1\nc.pgm\t2\nd.pgm\t3.0\n", "0\n1\n3\n2\n"}) {
    SCOPED_TRACE(list);
    folder_.write("data/Labels.TXT", list);
    expect_the_four();
  }
}

TEST_F(Accuracy, TakesTheNumberAmongSeveralColumns) {
  add_four_images({"cat.pgm", "cat (1).pgm", "c.pgm", "d.pgm"});
  folder_.write("data/labels.csv", "file,name,class\ncat.pgm,big cat,0\ncat (1).pgm,x,1\nc.pgm,y,2,\nd.pgm,z,3\n");
  expect_the_four();
  folder_.write("data/labels.csv", "cat.pgm,0,1\n");
  expect_refusal(command(), "not clear which is the label");
}

TEST_F(Accuracy, HoldsAListOfClassesToTheModel) {
  add_four_images({"val/tiger shark/a.pgm", "val/tiger/b.pgm", "val/c/c.pgm", "val/C/d.pgm"});
  folder_.write("data/labels.txt", "tiger shark, a fish\ntiger, a cat\nc\nC\ncrane\ncrane\n");
  expect_the_four();
  folder_.write("data/classes.txt", "name\n0\n1\n2\n3\n4\n5\n");
  expect_refusal(command(), "has 7 lines, and the model has 6 classes");
  std::filesystem::remove_all(folder_.path("data"));
  add_four_images({"0/a.pgm", "1/b.pgm", "10/c.pgm", "11/d.pgm"});
  folder_.write("data/classes.txt", "0\n1\n10\n11\n2\n3\n");
  expect_the_four();
}

TEST_F(Accuracy, DoesNotTakeSplitsForClasses) {
  add_four_images({"train/0/a.pgm", "train/1/b.pgm", "val/0/c.pgm", "val/1/d.pgm"});
  expect_refusal(command(), "both 'train' and 'val' have a folder '0'");
}

TEST_F(Accuracy, ScalesAnArrayOfBytesAsPixels) {
  write_npy(folder_.write("data/0/x.npy", ""), Tensor{{6}, pixels(1)}.as(DataType::u8));
  EXPECT_EQ(rows()[0]["top1"], 0);
  EXPECT_EQ(rows({"--scale=-1"})[0]["top1"], 1);
  write_npy(folder_.write("data/0/x.npy", ""), seeded_tensor({1, 3, 1, 6}, 1));
  expect_refusal(command(), "is 1x3x1x6, and the input 'x' is 1x1x1x6");
}

TEST_F(Accuracy, TakesArraysAndArchives) {
  add_four_arrays("data/inputs.npy", "data/labels.npy");
  expect_the_four();
  add_four_arrays("parts/images.npy", "parts/y.npy");
  std::filesystem::remove_all(folder_.path("data"));
  const std::string zip = R"(cd "$0/parts" && mkdir ../data && python3 -m zipfile -c ../data/set.npz images.npy y.npy)";
  ASSERT_EQ(run({"/bin/sh", "-c", zip, folder_.path()}).status, 0);
  expect_the_four();
}

TEST_F(Accuracy, TakesASampleThatIsNamedAsLabelsAre) {
  for (const char* name : {"data/x.npy", "data/y.npy", "data/z.npy"})
    write_npy(folder_.write(name, ""), seeded_tensor({1, 1, 1, 6}, 1));
  const Json row = rows()[0];
  EXPECT_EQ(row["samples"], 3);
  EXPECT_FALSE(row.contains("top1"));
}

TEST_F(Accuracy, HasOnlyAgreementWithoutLabels) {
  add_four_images({"a.pgm", "b.pgm", "c.pgm", "d.pgm"});
  // In int8, two scores that differ by one part in a thousand become equal.
  write_npy(folder_.write("data/e.npy", ""), {{6}, {0, 0, 0, 0, 249.9F, 250}});
  const Json all = rows({"--precision=f32,int8", "--engine=simd,reference"});
  ASSERT_EQ(all.size(), 4U);
  for (const Json& row : all) {
    EXPECT_FALSE(row.contains("top1"));
    EXPECT_EQ(row["top1_agreement"], row["precision"] == "f32" ? 1 : 0.8) << row;
  }
}

TEST_F(Accuracy, RefusesBadDataInOneLine) {
  std::filesystem::create_directory(folder_.path("data"));
  expect_refusal(command(), "holds no image");
  add_four_images({"1.pgm", "2.pgm", "3.pgm", "10.pgm"});
  for (const auto& [list, cause] : {std::pair("1 0\n2 1\n3 2\n10 6\n", "the label 6 is out of range"),
                                    {"1 0\n2 1\n3 2\n10 -1\n", "the label -1 is out of range"},
                                    {"1 0\n2 1\n3 2\n", "has no label for"},
                                    {"1 0\n1 1\n", "two labels"},
                                    {"0\n1\n2\n", "3 labels for 4 samples"},
                                    {"0\n1\n2\n3\n", "'10.pgm' may come before or after '2.pgm'"},
                                    {"x.png 1\ny.png 2\n", "names none of the data's files"}}) {
    folder_.write("data/labels.txt", list);
    expect_refusal(command(), cause);
  }
  folder_.write("data/2.pgm", "no image");
  expect_refusal(command({"--labels=none"}), "2.pgm");
  folder_.write("data/2.npz", "no archive");
  expect_refusal(command({"--labels=none"}), "not a whole .npz file");
  expect_refusal(command({"--crop", "--letterbox"}), "choose one");
}

TEST_F(Accuracy, IsTheErrorOfARecommendation) {
  add_four_images({"0/a.pgm", "1/b.pgm", "2/c.pgm", "3/d.pgm"});
  write_npy(folder_.write("data/5/e.npy", ""), {{6}, {0, 0, 0, 0, 249.9F, 250}});
  const auto recommend = [&](const std::string& limit) {
    return run({"ridge", "recommend", model_, "--data", folder_.path("data"), "--engine=simd", "--precision=int8",
                "--threads=1", "--time=0.1", "--json", "--max-error=" + limit});
  };
  EXPECT_EQ(Json::parse(recommend("25%").out)["choice"]["error"], 0.2);
  EXPECT_EQ(recommend("0.1").status, 1);
}

}  // namespace
}  // namespace ridge
