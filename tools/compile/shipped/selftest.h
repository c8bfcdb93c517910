#pragma once

#include "network.h"

enum {
  BY_DISTANCE,       // no value is farther than the limit
  BY_PROBABILITIES,  // the same relative to the largest value, and for their logarithms too
  BY_DIRECTION       // as by distance; and the cosine is at least 0.99, and the values have no common factor
};

typedef struct {
  tensor values;
  const float* expected;
  const float* scales;  // what each distance is divided by; NULL for 1
  int rule;
  float limit;
} expectation;

static double value_at(const tensor* t, int32_t i) {
  return t->is_int8 ? t->scale * (float)(((const int8_t*)t->data)[i] - t->zero) : ((const float*)t->data)[i];
}

// A NaN is the worst of all.
static double worse(double worst, double value) { return value > worst || isnan(value) ? value : worst; }

static double logarithm(double probability) { return log(probability < 1e-30 ? 1e-30 : probability); }

// Prints what it finds, and returns whether that passes.
static int holds(const expectation* output, int number) {
  double distance = 0, largest = 0, log_distance = 0, largest_log = log(2.0), product = 0, own = 0, other = 0;
  for (int32_t i = 0; i < output->values.size; ++i) {
    const double actual = value_at(&output->values, i), expected = output->expected[i];
    if (actual != expected)
      distance = worse(distance, fabs(actual - expected) / (output->scales ? output->scales[i] : 1));
    largest = worse(largest, fabs(expected));
    product += actual * expected;
    own += actual * actual;
    other += expected * expected;
    if (output->rule != BY_PROBABILITIES) continue;
    log_distance = worse(log_distance, fabs(logarithm(actual) - logarithm(expected)));
    largest_log = worse(largest_log, fabs(logarithm(expected)));
  }
  if (output->rule == BY_PROBABILITIES) distance = worse(distance / largest, log_distance / largest_log);
  fprintf(stderr, "output %d: the error is %.6g, and the limit %.3g\n", number, distance, output->limit);
  if (!(distance <= output->limit)) return 0;
  if (output->rule != BY_DIRECTION || distance == 0) return 1;
  const double cosine = product / sqrt(own * other), factor = sqrt(own / other);
  fprintf(stderr, "output %d: the cosine is %.6g, and the values are %.3g times those expected\n", number, cosine,
          factor);
  // Rounding noise changes the norm too, and with one or two values it cannot be told from a common factor.
  return cosine >= 0.99 && (output->values.size <= 2 || fabs(factor - 1) <= 0.05 + sqrt(fabs(1 - cosine * cosine)));
}

static int selftest(const network* net, const expectation* outputs, int count) {
  fill_inputs(net);
  int passed = net->run() == 0;
  if (net->overwrites_inputs) fill_inputs(net);
  passed &= net->run() == 0;  // a second run shows whether the first corrupted anything
  for (int i = 0; i < count; ++i) passed &= holds(&outputs[i], i);
  fprintf(stderr, "selftest %s\n", passed ? "passed" : "FAILED");
  return passed;
}
