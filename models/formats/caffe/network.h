#pragma once

#include <deque>
#include <memory>
#include <string>
#include <vector>

#include "formats/caffe/schema.pb.h"
#include "models/formats/common/scope.h"

namespace ridge::caffe {

// A layer of either syntax, in the new one.
struct FileLayer {
  schema::Layer message;
  int line = 0;                 // 0 in a binary file
  std::string unknown_setting;  // one that the file has and the schema lacks, and that may change the result
};

// A .prototxt or a .caffemodel.
struct Network {
  Path path;
  bool is_text = false;
  std::deque<FileLayer> layers;  // inputs that the file declares at its top come first, as Input layers
  std::set<std::string> stages;
  std::string unknown_setting;  // likewise, outside the layers

  // The layer's file, line and name, for a message.
  std::string place(const FileLayer& layer) const;
};

bool is_text_file(const Path& path);
std::shared_ptr<const Network> read_network(const Path& path);

// A type in lower case and without underscores, so that both syntaxes and all forks spell it alike.
std::string plain_type(std::string_view type);

// Whether layers of this type read images and labels from a data set.
bool reads_data_set(std::string_view type);

// The layers that a trained network runs: those of the test phase, less losses and whatever needs a label.
struct Deployed {
  std::vector<const FileLayer*> layers;
  std::vector<LayerLinks> links;
  std::vector<std::string> notes;
};
Deployed deploy(const Network& network);

}  // namespace ridge::caffe
