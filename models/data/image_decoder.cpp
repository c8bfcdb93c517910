#include "models/data/image_decoder.h"

#include <magick/api.h>

#include <array>
#include <memory>
#include <mutex>

#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

constexpr Index kMaxPixels = Index{1} << 27;

using ImagePointer = std::unique_ptr<Image, decltype(&DestroyImageList)>;

// Left to guess, GraphicsMagick would also read scripts and documents, for some of which it starts other programs.
std::string coder_for(const Path& path) {
  constexpr std::array<std::pair<std::string_view, const char*>, 10> kSignatures = {{{"\x89PNG", "PNG"},
                                                                                     {"\xFF\xD8", "JPEG"},
                                                                                     {"BM", "BMP"},
                                                                                     {"GIF8", "GIF"},
                                                                                     {"P1", "PNM"},
                                                                                     {"P2", "PNM"},
                                                                                     {"P3", "PNM"},
                                                                                     {"P4", "PNM"},
                                                                                     {"P5", "PNM"},
                                                                                     {"P6", "PNM"}}};
  const std::string head = read_head(path, 4);
  for (const auto& [signature, coder] : kSignatures) {
    if (head.starts_with(signature)) return coder;
  }
  fail("'{}' is neither a .npy file nor an image that Ridge reads (PNG, JPEG, BMP, GIF or PNM)", path.string());
}

// Where GraphicsMagick leaves the worst thing that happened.
struct Diagnostic : ExceptionInfo {
  Diagnostic() : ExceptionInfo{} { GetExceptionInfo(this); }
  Diagnostic(const Diagnostic&) = delete;
  Diagnostic& operator=(const Diagnostic&) = delete;
  ~Diagnostic() { DestroyExceptionInfo(this); }

  void check(bool succeeded) const {
    const std::string cause = printable(reason != nullptr ? reason : "no cause is given");
    if (cause.find("limit") != std::string::npos) fail("it passes the limit of {} pixels", kMaxPixels);
    // A JPEG that is cut short only gets a warning, and is filled with grey.
    if (!succeeded || severity >= ErrorException || cause.find("remature end") != std::string::npos)
      fail("the image is damaged or cut short ({})", cause);
  }

  ImagePointer checked(Image* result) const {
    ImagePointer image(result, DestroyImageList);
    check(image != nullptr);
    return image;
  }
};

void start_library() {
  Diagnostic diagnostic;
  InitializeMagickEx(nullptr, MAGICK_OPT_NO_SIGNAL_HANDER, &diagnostic);
  SetMagickResourceLimit(PixelsResource, kMaxPixels);
  SetMagickResourceLimit(DiskResource, 0);
  SetMagickResourceLimit(ThreadsResource, 1);
}

// The library gets the bytes and never the name, in which it would look for prefixes, frames and wildcards.
Pixels decode(const std::string& coder, const std::string& bytes, Index channels) {
  const std::unique_ptr<ImageInfo, decltype(&DestroyImageInfo)> info(CloneImageInfo(nullptr), DestroyImageInfo);
  coder.copy(info->magick, coder.size());
  (coder + ":").copy(info->filename, coder.size() + 1);
  info->subrange = 1;  // the first frame
  Diagnostic diagnostic;
  ImagePointer image = diagnostic.checked(BlobToImage(info.get(), bytes.data(), bytes.size(), &diagnostic));
  // A frame may cover only a part of the picture.
  if (coder == "GIF" && image->page.width * image->page.height > image->columns * image->rows)
    image = diagnostic.checked(ExtentImage(image.get(), &image->page, &diagnostic));
  if (image->orientation > TopLeftOrientation)
    image = diagnostic.checked(AutoOrientImage(image.get(), image->orientation, &diagnostic));
  diagnostic.check(TransformColorspace(image.get(), RGBColorspace) == MagickPass);

  Pixels pixels{static_cast<Index>(image->rows), static_cast<Index>(image->columns)};
  pixels.samples.resize(pixels.height * pixels.width * channels);
  diagnostic.check(DispatchImage(image.get(), 0, 0, image->columns, image->rows, channels == 1 ? "I" : "RGB",
                                 ShortPixel, pixels.samples.data(), &diagnostic) == MagickPass);
  return pixels;
}

}  // namespace

Pixels decode_image(const Path& path, Index channels) {
  static std::once_flag started;
  const std::string coder = coder_for(path);
  const std::string bytes = read_file(path);
  std::call_once(started, start_library);
  return within(path.string(), [&] { return decode(coder, bytes, channels); });
}

}  // namespace ridge
