#pragma once

// One operation on buffers: Problem, Kernel and Provider, add_provider and find_provider.
#include "kernels/provider.h"
#include "support/error.h"
