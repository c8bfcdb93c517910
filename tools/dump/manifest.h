#pragma once

#include <map>
#include <string>
#include <vector>

#include "support/io/files.h"

// The file that describes a dump. It lies beside the folders of the dump's runs.
namespace ridge {

inline constexpr const char* kManifestName = "manifest.json";

struct DumpedTensor {
  std::string file;  // in each run's folder
  std::string role;  // "input" or "output"
  Index slot = 0;
  // "LAYER:N": output N of a layer of the model's file. It is the same in any dump of the model, however that fused.
  std::string tensor;
  std::vector<std::string> made_by;  // the layers that ran as one to make it, or the model's input
  Shape shape;
  Shape axes;  // the file's axis i is this one of a channels-first tensor; empty where they agree
  std::string stored_as;
};

// A layer of the model's file, or a fused group under the name of its first.
struct DumpedLayer {
  std::string name;
  std::string type;
  std::vector<std::string> sources;
  std::vector<std::string> kernels;  // "provider/algorithm"; empty for a framework
  std::vector<DumpedTensor> tensors;
};

struct Manifest {
  struct Setup {
    std::string engine;
    std::string precision;
    Index threads = 0;
    std::string algorithm;
    Index device_id = 0;
    bool fused = false;

    bool operator==(const Setup&) const = default;
  };

  std::string model_name;
  std::string model_id;
  Setup setup;
  bool statistics = false;
  std::vector<Index> runs;  // those that were written whole
  std::vector<DumpedLayer> layers;
  std::map<std::string, std::string> ran_as;        // for each source layer that computes, the name of its group
  std::map<std::string, std::string> without_file;  // for the rest, why
};

void write_manifest(const Path& file, const Manifest& manifest);
Manifest read_manifest(const Path& file);

}  // namespace ridge
