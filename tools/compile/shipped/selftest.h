#pragma once

#include "network.h"

enum {
  BY_DISTANCE,       // no value is farther than the limit
  BY_PROBABILITIES,  // the same relative to the largest value, and for their logarithms too
  BY_DIRECTION       // the cosine is at least the limit
};

typedef struct {
  tensor values;
  const float* expected;
  int rule;
  float limit;
} expectation;

static double value_at(const tensor* t, int32_t i) {
  return t->is_int8 ? t->scale * (float)(((const int8_t*)t->data)[i] - t->zero) : ((const float*)t->data)[i];
}

// A NaN is the worst of all.
static double worse(double worst, double value) { return value > worst || isnan(value) ? value : worst; }

static double logarithm(double probability) { return log(probability < 1e-30 ? 1e-30 : probability); }

static double measure(const expectation* output) {
  double distance = 0, largest = 0, log_distance = 0, largest_log = log(2.0), product = 0, own = 0, other = 0;
  for (int32_t i = 0; i < output->values.size; ++i) {
    const double actual = value_at(&output->values, i), expected = output->expected[i];
    distance = worse(distance, fabs(actual - expected));
    largest = worse(largest, fabs(expected));
    product += actual * expected;
    own += actual * actual;
    other += expected * expected;
    if (output->rule != BY_PROBABILITIES) continue;
    log_distance = worse(log_distance, fabs(logarithm(actual) - logarithm(expected)));
    largest_log = worse(largest_log, fabs(logarithm(expected)));
  }
  if (output->rule == BY_DIRECTION) return distance == 0 ? 1 : product / sqrt(own * other);
  return output->rule == BY_DISTANCE ? distance : worse(distance / largest, log_distance / largest_log);
}

static int selftest(const network* net, const expectation* outputs, int count) {
  fill_inputs(net);
  int passed = net->run() == 0;
  if (net->spends_inputs) fill_inputs(net);
  passed &= net->run() == 0;  // it is the second run that shows what the first has spoilt
  for (int i = 0; i < count; ++i) {
    const int by_cosine = outputs[i].rule == BY_DIRECTION;
    const double found = measure(&outputs[i]), limit = outputs[i].limit;
    fprintf(stderr, "output %d: the %s is %.6g, and the limit %.3g\n", i, by_cosine ? "cosine" : "error", found, limit);
    if (!(by_cosine ? found >= limit : found <= limit)) passed = 0;
  }
  fprintf(stderr, "selftest %s\n", passed ? "passed" : "FAILED");
  return passed;
}
