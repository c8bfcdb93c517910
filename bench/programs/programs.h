#pragma once

// The whole of ridge-kernels and ridge-networks. A program with a provider of its own calls add_provider and then one
// of these, and has that provider checked and timed beside the others.
namespace ridge {

int kernels_main(int argc, char** argv);

// This is also the program's worker, when it starts itself again as one.
int networks_main(int argc, char** argv);

}  // namespace ridge
