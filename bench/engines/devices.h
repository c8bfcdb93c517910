#pragma once

#include <string>
#include <vector>

#include "bench/engines/engine.h"

// What --device means to each engine. A provider with a device reads it as choose_device does. A framework knows each
// of its `devices`, alone or with an index as in "cuda:1", and "gpu", which is the first of them on a real GPU.
namespace ridge {

// The name as a framework's worker is given it. It is empty if the framework does not know it, and so keeps to the CPU.
std::string device_for(const Framework& framework, const std::string& name);

// Throws InputError unless one of the engines knows the name. Prints a note on each framework that has other devices.
void check_device(const std::vector<const Engine*>& chosen, const Choices& choices);

// Throws Unsupported if the engine is a provider, and the name does not pick one of its devices. Whether a framework's
// device is here is for its worker to say.
void require_device(const Engine& engine, const Choices& choices);

// For --help, as in "vulkan for ncnn; cuda for pytorch".
std::string framework_devices_text();

}  // namespace ridge
