#pragma once

#include <deque>

#include "kernels/core/provider.h"

// The table of providers, which drives the executor, the tests, the benchmarks and the tuner.
namespace ridge {

const std::deque<Provider>& providers();

// Adds a row. A program calls this first thing in main, so that its workers have the row too.
void add_provider(Provider provider);

// Throws InputError with the nearest name.
const Provider& find_provider(std::string_view name);

}  // namespace ridge
