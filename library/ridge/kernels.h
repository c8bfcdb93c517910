#pragma once

// One operation on buffers: Problem, Kernel and Provider, add_provider and find_provider.
#include "kernels/providers/registry.h"
#include "support/error.h"
