#pragma once

#include <map>
#include <optional>

#include "bench/hardware/roofline.h"
#include "bench/networks/instance.h"

namespace ridge {

struct LayerProfile {
  protocol::Layer layer;
  double seconds;
  std::optional<RooflineBound> bound;  // empty for a framework, which does not report its operations and bytes
};

// One engine's run of a network, layer by layer.
struct EngineProfile {
  std::string description;
  double error;    // from the accuracy check
  double seconds;  // the median of unprofiled runs, which alternate with those that are timed by layer
  std::vector<LayerProfile> layers;  // empty where a framework offers no times
  std::optional<Roofline> roofline;
  std::map<std::string, double> events;  // events and joules are per run
  std::optional<double> joules;
  std::string why_no_events;
  std::string why_no_energy;
};

// Checks the network, and times it for about this long. Throws as Instance does.
EngineProfile profile_engine(const NetworkJob& job, double seconds);

}  // namespace ridge
