#pragma once

// The two benchmark programs as functions: kernels_main and networks_main.
#include "bench/programs/programs.h"
#include "ridge/kernels.h"
