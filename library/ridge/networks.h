#pragma once

#include "ridge/kernels.h"

// Whole networks: load_model, in_precision, optimize, lower, Executor and evaluate.
// Language models: in_language_precision and Decoder.
#include "graphs/execution/decoder.h"
#include "graphs/execution/executor.h"
#include "graphs/execution/lowering.h"
#include "graphs/passes/optimize.h"
#include "graphs/precision/calibration.h"
#include "models/language/decoder_graph.h"
#include "models/loading.h"
