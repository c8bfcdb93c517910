#pragma once

// Whole networks: load_model, optimize, lower and Executor.
#include "graphs/executor.h"
#include "graphs/lowering.h"
#include "graphs/passes/passes.h"
#include "models/model.h"
#include "ridge/kernels.h"
