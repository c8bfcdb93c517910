#pragma once

#include "bench/remote/bundle.h"
#include "bench/remote/remote_shell.h"
#include "bench/reports/checkpoint.h"

namespace ridge {

// A sweep for other machines.
struct RemoteSweep {
  std::vector<Target> targets;
  std::vector<std::string> builds;     // folders with this program for other architectures
  std::vector<std::string> arguments;  // with paths into the bundle
  Bundle bundle;
  bool shows_output = true;
  bool sets_cooling = false;  // whether --cool is among the arguments
};

// Runs it on all the targets at once, and puts their rows into the checkpoint. Returns the worst exit status.
int run_on_targets(const RemoteSweep& sweep, Checkpoint& checkpoint);

}  // namespace ridge
