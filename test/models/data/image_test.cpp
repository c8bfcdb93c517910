#include "models/data/image.h"

#include "test/helpers/fixtures.h"

namespace ridge {
namespace {

using namespace std::string_literals;

std::string segment(char marker, const std::string& bytes) {
  return "\xFF"s + marker + '\0' + static_cast<char>(bytes.size() + 2) + bytes;
}

// Two flat blocks of 8x8 side by side, of the greys 160 and 192.
std::string grey_jpeg(char orientation) {
  const std::string exif = "Exif\0\0MM\0*\0\0\0\x08\0\x01\x01\x12\0\x03\0\0\0\x01\0"s + orientation + std::string(6, 0);
  const std::string one_code = '\x01' + std::string(15, 0);
  return "\xFF\xD8" + segment('\xE1', exif) + segment('\xDB', '\0' + std::string(64, 8)) +
         segment('\xC0', "\x08\0\x08\0\x10\x01\x01\x11\0"s) + segment('\xC4', '\0' + one_code + '\x06') +
         segment('\xC4', '\x10' + one_code + '\0') + segment('\xDA', "\x01\x01\0\0\x3F\0"s) + "\x40\x40\xFF\xD9";
}

class Images : public testing::Test {
 protected:
  std::vector<float> pixels(const std::string& bytes, const Shape& shape, const std::string& name = "image") const {
    return read_image(folder_.write(name, bytes), shape, {}).values;
  }

  std::string error(const std::string& bytes) const {
    return input_error([&] { pixels(bytes, {1, 1, 1, 1}, "image.png"); });
  }

  TemporaryFolder folder_;
};

TEST_F(Images, AreCroppedOrGivenABorder) {
  const std::string wide = folder_.write("wide", "P2 6 2 255\n10 20 30 40 50 60\n11 21 31 41 51 61\n");
  const auto read = [&](Index height, Index width, const ImageRecipe& recipe) {
    return read_image(wide, {1, 1, height, width}, recipe).values;
  };
  EXPECT_THAT(read(2, 2, {.fit = ImageRecipe::crop}), near({30, 40, 31, 41}));
  EXPECT_THAT(read(1, 1, {.fit = ImageRecipe::crop}), near({35.5}));
  EXPECT_THAT(read(1, 2, {.fit = ImageRecipe::crop, .shorter_side = 2}), near({30, 40}));
  EXPECT_THAT(read(3, 3, {.mean = {4}, .fit = ImageRecipe::letterbox}),
              near({110, 110, 110, 11.5, 31.5, 51.5, 110, 110, 110}));
  EXPECT_THAT(input_error([&] { read(3, 3, {.fit = ImageRecipe::crop, .shorter_side = 2}); }),
              HasSubstr("does not cover"));
}

TEST_F(Images, ShrinkFromAllTheirPixelsIfAsked) {
  const std::string line = folder_.write("line", "P2 4 1 255\n240 0 0 0\n");
  EXPECT_THAT(read_image(line, {1, 1, 1, 1}, {}).values, near({0}));
  EXPECT_THAT(read_image(line, {1, 1, 1, 1}, {.antialias = true}).values, near({50}));  // weighed 5, 7, 7 and 5
}

TEST_F(Images, AreTurnedUpright) {
  EXPECT_THAT(pixels(grey_jpeg(1), {1, 1, 1, 2}), near({160, 192}));
  EXPECT_THAT(pixels(grey_jpeg(2), {1, 1, 1, 2}), near({192, 160}));
  EXPECT_THAT(pixels(grey_jpeg(6), {1, 1, 2, 1}), near({160, 192}));
  EXPECT_THAT(pixels(grey_jpeg(8), {1, 1, 2, 1}), near({192, 160}));
  EXPECT_THAT(image_size(folder_.write("turned.jpg", grey_jpeg(6))), ElementsAre(16, 8));
}

TEST_F(Images, RunFrom0To255WhateverTheirDepth) {
  EXPECT_THAT(pixels("P6 1 1 100\n\0\x14\x64"s, {1, 3, 1, 1}), near({0, 51, 255}));
  EXPECT_THAT(pixels("P6 1 1 1000\n\0\0\0\xC8\x03\xE8"s, {1, 3, 1, 1}), near({0, 51, 255}));
  EXPECT_THAT(pixels("P5 2 1 65535\n\x33\x33\xFF\xFF", {1, 3, 1, 2}), near({51, 255, 51, 255, 51, 255}));
  EXPECT_THAT(pixels("P2\r\n# as text\r\n2 1\r\n5\r\n1 5\r\n", {1, 1, 1, 2}), near({51, 255}));
}

TEST_F(Images, ColoursBecomeGreyByTheirBrightness) {
  EXPECT_NEAR(pixels("P6 1 1 255\n\x64\xC8\x32", {1, 1, 1, 1})[0], 0.299 * 100 + 0.587 * 200 + 0.114 * 50, 0.1);
}

TEST_F(Images, ANameMeansNothing) {
  for (const char* name : {"gif:a[1].png", "@list", "a%d*.txt", "a.svg"}) {
    EXPECT_THAT(pixels("P5 1 1 255\n\x07", {1, 1, 1, 1}, name), near({7})) << name;
  }
}

TEST_F(Images, OtherFormatsAndDamageAreRefused) {
  for (const char* other : {"", "<svg width='1' height='1'/>", "%!PS\n", "P7\nWIDTH 1\n", "id=ImageMagick\n"}) {
    EXPECT_THAT(error(other), HasSubstr("nor an image that Ridge reads")) << other;
  }
  const std::string whole = grey_jpeg(1);
  EXPECT_THAT(error(whole.substr(0, whole.size() - 3)), HasSubstr("cut short"));
  EXPECT_THAT(error("P5 2 2 255\nab"), HasSubstr("cut short"));
  EXPECT_THAT(error("P5 20000 20000 255\nab"), HasSubstr("limit of 134217728 pixels"));
}

}  // namespace
}  // namespace ridge
