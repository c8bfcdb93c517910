#include "kernels/providers/registry.h"

#include <algorithm>

#include "kernels/providers/acl/provider.h"
#include "kernels/providers/c/provider.h"
#include "kernels/providers/clblast/provider.h"
#include "kernels/providers/eigen/provider.h"
#include "kernels/providers/onednn/provider.h"
#include "kernels/providers/opencl/provider.h"
#include "kernels/providers/reference/provider.h"
#include "kernels/providers/simd/provider.h"
#include "kernels/providers/xnnpack/provider.h"
#include "kernels/runtime/device.h"
#include "support/error.h"
#include "support/text.h"

namespace ridge {
namespace {

std::deque<Provider>& table() {
  static std::deque<Provider> rows = {
      reference::provider(), simd::provider(),
#ifdef RIDGE_HAS_EIGEN
      eigen::provider(),
#else
      {"eigen"},
#endif
#ifdef RIDGE_HAS_XNNPACK
      xnnpack::provider(),
#else
      {"xnnpack"},
#endif
#ifdef RIDGE_HAS_ONEDNN
      onednn::provider(),
#else
      {"onednn"},
#endif
#ifdef RIDGE_HAS_OPENCL
      opencl::provider(),
#else
      {.name = "opencl", .list_devices = [](Index) -> std::vector<DeviceInfo> { fail<Unsupported>("opencl is not in this build of Ridge"); }},
#endif
#ifdef RIDGE_HAS_CLBLAST
      clblast::provider(),
#else
      {"clblast"},
#endif
#ifdef RIDGE_HAS_ACL
      acl::provider(),
#else
      {"acl"},
#endif
      c::provider(),
  };
  return rows;
}

}  // namespace

const std::deque<Provider>& providers() { return table(); }

void add_provider(Provider provider) {
  if (std::ranges::count(table(), provider.name, &Provider::name) > 0) {
    fail<std::logic_error>("there is already a provider named '{}'", provider.name);
  }
  table().push_back(std::move(provider));
}

const Provider& find_provider(std::string_view name) { return find_named(table(), "provider", name); }

}  // namespace ridge
