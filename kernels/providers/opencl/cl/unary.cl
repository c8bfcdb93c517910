// KIND is a build option, since most of these take long to compile and a network uses one or two.

// In the order of Unary::Kind.
enum {
  kAbs,
  kSqrt,
  kReciprocal,
  kPower,
  kLog,
  kErf,
  kGelu,
  kGeluTanh,
  kElu,
  kSoftplus,
  kMish,
  kFloor,
  kCeil,
  kRound,
  kSign,
  kSin,
  kCos
};

INLINE Vector softplus(Vector x) { return at_least(x, (Vector)0) + log1p(exp(-fabs(x))); }

INLINE Vector apply(Vector x, float a) {
  switch (KIND) {
    case kAbs: return fabs(x);
    case kSqrt: return sqrt(x);
    case kReciprocal: return 1 / x;
    case kPower: return pow(x, (Vector)a);
    case kLog: return log(x);
    case kErf: return erf(x);
    case kGelu: return gelu(x);
    case kGeluTanh: return gelu_by_tanh(x);
    case kElu: return x < 0 ? a * expm1(x) : x;
    case kSoftplus: return softplus(x);
    case kMish: return x * tanh(softplus(x));
    case kFloor: return floor(x);
    case kCeil: return ceil(x);
    case kRound: return rint(x);
    case kSign: return sign(x);
    case kSin: return sin(x);
    default: return cos(x);
  }
}

KERNEL unary(int tasks, global float* target, global const float* source, const struct Nest nest, float a) {
  const int task = task_index();
  if (task >= tasks) return;
  const struct Patch patch = find_patch(task, &nest);
  const struct Steps step = nest.steps[0];
  for (int row = 0; row < patch.rows; ++row) {
    for (int column = 0; column < patch.columns; column += WIDTH) {
      const struct Steps at = advanced(advanced(patch.start, nest.steps[1], row), step, column);
      const int lanes = min(WIDTH, patch.columns - column);
      scatter(apply(gather(source, at.first, step.first, 0, lanes), a), target, at.target, step.target, 0, lanes);
    }
  }
}
