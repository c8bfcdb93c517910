#pragma once

// Whole networks: load_model, optimize, lower and Executor.
#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/passes/passes.h"
#include "models/loading.h"
#include "ridge/kernels.h"
