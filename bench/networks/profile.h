#pragma once

#include <map>
#include <optional>

#include "bench/hardware/roofline.h"
#include "bench/networks/instance.h"

namespace ridge {

struct LayerProfile {
  protocol::Layer layer;
  double seconds;
  std::optional<Bound> bound;  // a framework does not tell its work
};

// One engine's run of a network, layer by layer.
struct EngineProfile {
  std::string description;
  double error;    // from the check
  double seconds;  // the median of whole runs, as a benchmark times them, between those that were timed by layer
  std::vector<LayerProfile> layers;  // empty where a framework offers no times
  std::optional<Roofline> roofline;
  std::map<std::string, double> events;  // these two are for one run
  std::optional<double> joules;
  std::string why_no_events;
  std::string why_no_energy;
};

// Checks the network, and times it for about this long. Throws as Instance does.
EngineProfile profile_engine(const NetworkJob& job, double seconds);

}  // namespace ridge
