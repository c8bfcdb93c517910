#pragma once

#include "ridge/kernels.h"

// Whole networks: load_model, optimize, lower, Executor and evaluate.
#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/passes/optimize.h"
#include "models/loading.h"
