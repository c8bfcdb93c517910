#pragma once

#include <map>
#include <string>

#include "kernels/providers/opencl/api.h"
#include "kernels/providers/opencl/program_cache.h"
#include "kernels/runtime/device.h"
#include "support/numeric/data_type.h"

namespace ridge::opencl {

// By the names that the source gives them.
using ProgramTypes = std::map<std::string, DataType>;

// A program is the one kernel of cl/NAME.cl, built for one work-group size. Its binary is therefore complete after one
// launch, even on a driver that compiles again for each size.
struct ProgramSpec {
  std::string name;
  Index group = 1;  // the items of a work-group
  Index width = 1;  // the floats of a vector
  std::map<std::string, Index> defines;
  bool cached = true;
  ProgramTypes types;
  bool exact = false;  // whether it needs `quotient` and `root` to round correctly
};

// What a device offers beyond OpenCL 1.2's least.
struct Features {
  static Features of(const cl::Device& device);

  bool long_integers = true;      // an embedded device may lack them
  bool correct_rounding = false;  // of division and square roots
  bool halves = false;            // cl_khr_fp16
  bool dot_products = false;      // cl_khr_integer_dot_product
  bool opencl_3 = false;          // whether that needs the language of that version, to be declared
  Index vnni = 0;                 // for PoCL on a CPU with those dot products: 1 for AVX-512's, or else 2
};

std::string program_source(const std::string& name);
std::string build_options(const ProgramSpec& spec, const Features& features);

struct Program {
  ProgramKey key;
  Index group;
  cl::Program handle;
  bool awaits_storing = false;

  cl::Kernel make_kernel() const;
  std::string source() const;
  std::string binary() const;
};

// The device cannot run a kernel in work-groups as large as it was built for.
struct GroupTooLarge : std::runtime_error {
  GroupTooLarge() : std::runtime_error("OpenCL: the device cannot run a work-group of this kernel") {}
};

// The programs of one context: each is made once, from the cache if it can be.
class Programs {
 public:
  // The context and the device must outlive it.
  Programs(const cl::Context& context, const cl::Device& device, DeviceInfo info, Path cache_path,
           const Features& features);

  const Features& features() const { return features_; }
  // Whether a program may have this type.
  bool has(DataType type) const;
  // Throws Unsupported for a type that it may not have, GroupTooLarge, or std::runtime_error with the compiler's log.
  Program& get(const ProgramSpec& spec);
  // Puts a program that was built from source into the cache. Its first launch must have ended.
  void store(Program& program);

  std::vector<ProgramKey> keys() const;  // of all that have been asked for
  ProgramCounts counts() const { return counts_; }

 private:
  ProgramCache& cache();
  bool load(Program& program);
  void build(Program& program, const std::string& source) const;

  const cl::Context& context_;
  const cl::Device& device_;
  DeviceInfo info_;
  Path cache_path_;
  Features features_;
  std::optional<ProgramCache> cache_;
  std::map<std::string, Program> programs_;  // by name and options
  ProgramCounts counts_;
};

}  // namespace ridge::opencl
