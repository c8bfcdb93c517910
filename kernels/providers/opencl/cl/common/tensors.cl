// Real tensors in any of their types. Kernels compute in f32, and convert as they load and store, so a network in a
// lower precision needs no casts between its layers. A tensor's type is a build option, and the tests of it fold away.

struct Tensor {
  global uchar* start;
  int type;
  int pixel_stride;
  struct Scaling scaling;
};

// A kernel declares TENSOR(x) among its parameters, and then does OPEN(x, N) for the Nth of those. The host defines
// x_type.
#define TENSOR(name) global uchar* name##_buffer
#define OPEN(name, place) struct Tensor name = open_tensor(name##_buffer, name##_type, header.tensors[place])

// TYPES has a bit for each type but f32 that the program's tensors have. The compiler drops the code for the others at
// once, and not after it has unrolled loops around it, which makes a program several times as quick to build.
#ifndef TYPES
#define TYPES 0
#endif
#define IS(tensor, kind) ((TYPES >> kind & 1) && tensor.type == kind)
#define HAS_HALF_WORDS(tensor) (IS(tensor, kF16) || IS(tensor, kBf16))
#define HAS_BYTES(tensor) (IS(tensor, kQuantized) || IS(tensor, kSteps))

INLINE int element_bytes(const struct Tensor tensor) { return HAS_BYTES(tensor) ? 1 : HAS_HALF_WORDS(tensor) ? 2 : 4; }

// The same tensor from a later element on.
INLINE struct Tensor from(struct Tensor tensor, int element) {
  tensor.start += (ptrdiff_t)element * element_bytes(tensor);
  return tensor;
}

INLINE struct Tensor open_tensor(global uchar* buffer, int type, const struct Storage storage) {
  const struct Tensor whole = {buffer, type, storage.pixel_stride, storage.scaling};
  return from(whole, storage.offset);
}

// Elements as they are stored, each in the low bits of its lane.
typedef WIDE(int) Stored;

// To nearest with ties to even. A NaN stays one.
INLINE Stored to_bfloats(Vector x) {
  const WIDE(uint) upper = AS(uint, x) >> 16;
  return AS(int, isnan(x) ? upper | 0x40 : (AS(uint, x) + 0x7fff + (upper & 1)) >> 16);
}

#if NATIVE_CPU && WIDTH == 16 && defined(__AVX512F__)
// PoCL's own conversions take eight lanes at a time.
INLINE Vector from_halves(Stored bits) {
  return __builtin_ia32_vcvtph2ps512_mask(CONVERT(short, bits), (Vector)0, 0xffff, /*current rounding*/ 4);
}
INLINE Stored to_halves(Vector x) {
  return CONVERT(int, __builtin_ia32_vcvtps2ph512_mask(x, /*to nearest*/ 0, (short16)0, 0xffff));
}
#else
INLINE Vector from_halves(Stored bits) {
  const WIDE(short) halves = CONVERT(short, bits);
  return WIDE(vload_half)(0, (private const half*)&halves);
}
INLINE Stored to_halves(Vector x) {
  WIDE(short) halves;
  JOIN(WIDE(vstore_half), _rte)(x, 0, (private half*)&halves);
  return CONVERT(int, halves);
}
#endif

// Clamps, and rounds to nearest with ties to even. A NaN becomes `low`.
INLINE Stored nearest_integers(Vector x, float low, float high) {
  const float rounder = 0x1.8p23f;  // adding it leaves the integer in the lowest bits
  return AS(int, at_most(x > low ? x : (Vector)low, (Vector)high) + rounder) - as_int(rounder);
}

// x * y + z, rounded twice.
INLINE Vector unfused(Vector x, Vector y, Vector z) {
#pragma OPENCL FP_CONTRACT OFF
  return x * y + z;
}

INLINE Vector decode(const struct Tensor tensor, Stored bits) {
  if (IS(tensor, kF16)) return from_halves(bits);
  if (IS(tensor, kBf16)) return AS(float, AS(uint, bits) << 16);
  if (IS(tensor, kQuantized)) return (CONVERT(float, bits) - tensor.scaling.zero) * tensor.scaling.scale;
  if (IS(tensor, kSteps)) return CONVERT(float, bits) - tensor.scaling.zero;
  return AS(float, bits);
}

INLINE Stored encode(const struct Tensor tensor, Vector x) {
  const struct Scaling s = tensor.scaling;
  if (IS(tensor, kF16)) return to_halves(x);
  if (IS(tensor, kBf16)) return to_bfloats(x);
  if (IS(tensor, kQuantized)) {
    return nearest_integers(quotient(x, (Vector)s.scale), s.lowest - s.zero, s.highest - s.zero) + (int)s.zero;
  }
  if (IS(tensor, kSteps)) return nearest_integers(unfused(x, (Vector)s.scale, (Vector)s.zero), s.lowest, s.highest);
  return AS(int, x);
}

// What stands for 0.
INLINE int blank(const struct Tensor tensor) { return HAS_BYTES(tensor) ? tensor.scaling.zero : 0; }

// Runs STATEMENT(type, address) for the element `at`, with the integer type that is as large as the tensor's elements.
#define BY_SIZE(tensor, at, STATEMENT)                 \
  if (HAS_BYTES(tensor)) {                             \
    STATEMENT(char, (global char*)tensor.start + at)   \
  } else if (HAS_HALF_WORDS(tensor)) {                 \
    STATEMENT(short, (global short*)tensor.start + at) \
  } else {                                             \
    STATEMENT(int, (global int*)tensor.start + at)     \
  }

INLINE int read_one(const struct Tensor tensor, int at) {
#define READ_ONE(type, address) return *(address);
  BY_SIZE(tensor, at, READ_ONE)
}

// Lanes [begin, end) come from memory, `step` apart, with lane 0 at `at`. The rest are blank.
INLINE Stored read_lanes(const struct Tensor tensor, int at, int step, int begin, int end) {
#define READ_LANES(type, address)                              \
  WIDE(type) bits;                                             \
  GATHER(type, bits, address, step, begin, end, blank(tensor)) \
  return CONVERT(int, bits);
  BY_SIZE(tensor, at, READ_LANES)
}

INLINE Vector gather(const struct Tensor tensor, int at, int step, int begin, int end) {
  return decode(tensor, read_lanes(tensor, at, step, begin, end));
}

INLINE void scatter(Vector value, const struct Tensor tensor, int at, int step, int begin, int end) {
  const Stored encoded = encode(tensor, value);
#define WRITE_LANES(type, address) SCATTER(type, CONVERT(type, encoded), address, step, begin, end)
  BY_SIZE(tensor, at, WRITE_LANES)
}

INLINE Vector load(const struct Tensor tensor, int at) { return gather(tensor, at, 1, 0, WIDTH); }
INLINE void store(Vector value, const struct Tensor tensor, int at) { scatter(value, tensor, at, 1, 0, WIDTH); }

// Starts to bring an element into a CPU's L2. It may lie outside the tensor.
INLINE void fetch_ahead(const struct Tensor tensor, int at) {
#if NATIVE_CPU && GROUP == 1
  __builtin_prefetch((const void*)(size_t)from(tensor, at).start, /*to read*/ 0, /*into L2*/ 2);
#endif
}

// One element in every lane.
INLINE Vector broadcast(const struct Tensor tensor, int at) { return decode(tensor, (Stored)read_one(tensor, at)); }

// Lane i is element `first + i` of a run from `at`, or its `last` if there are not so many. Unlike `gather`, it suits a
// hot loop.
INLINE Vector gather_clamped(const struct Tensor tensor, int at, int step, int first, int last) {
  int lanes[WIDTH];
  UNROLL for (int i = 0; i < WIDTH; ++i) lanes[i] = read_one(tensor, at + min(first + i, last) * step);
  return decode(tensor, LOAD(lanes));
}
