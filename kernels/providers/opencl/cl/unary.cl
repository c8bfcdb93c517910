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
    case kSqrt: return root(x);
    case kReciprocal: return quotient((Vector)1, x);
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

KERNEL unary(const struct Header header, TENSOR(output), TENSOR(input), const struct Nest nest, float a) {
  OPEN(output, 0);
  OPEN(input, 1);
  FOR_PATCH(header.tasks, nest, {
    scatter(apply(gather(input, at.first, step.first, 0, count), a), output, at.target, step.target, 0, count);
  })
}
