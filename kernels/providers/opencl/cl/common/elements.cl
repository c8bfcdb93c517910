// Elements of any type. For each type NAME of a program, the host defines NAME as that type in OpenCL C, and a flag
// such as NAME_f32 or NAME_bool.

// In FOR_PATCH, declares `name` as an array of the operand's lanes.
#define READ_OPERAND(type, name, from, step)                           \
  type name[WIDTH];                                                    \
  {                                                                    \
    WIDE(type) loaded;                                                 \
    GATHER(type, loaded, from, step, 0, count, 0) STORE(loaded, name); \
  }

// Likewise, writes the value of `expression` for each `lane` to the target.
#define WRITE_RESULT(type, to, expression)                                      \
  {                                                                             \
    type results[WIDTH];                                                        \
    UNROLL for (int lane = 0; lane < WIDTH; ++lane) results[lane] = expression; \
    SCATTER(type, LOAD(results), to, step.target, 0, count)                     \
  }

#ifdef ELEMENT

// Any byte but 0 is true.
#if ELEMENT_bool
#define VALUE(element) ((element) != 0)
#else
#define VALUE(element) (element)
#endif

// Whatever can overflow is done unsigned, where it wraps.
#if ELEMENT_f32
typedef float Wrapping;
#elif ELEMENT_i64 || ELEMENT_u64
typedef ulong Wrapping;
#else
typedef uint Wrapping;
#endif

INLINE ELEMENT negated(ELEMENT x) { return 0 - (Wrapping)x; }

// A CPU traps on the lowest integer divided by -1, as it does on a divisor of 0.
INLINE bool is_minus_one(ELEMENT x) { return x < 0 && x == (ELEMENT)-1; }

INLINE ELEMENT remainder_of(ELEMENT x, ELEMENT y, bool floored) {
#if ELEMENT_f32
  const float rest = fmod(x, y);
#else
  const ELEMENT rest = y == 0 || is_minus_one(y) ? 0 : x % y;
#endif
  return floored && rest != 0 && (rest < 0) != (y < 0) ? rest + y : rest;
}

INLINE ELEMENT combine_elements(int operation, ELEMENT x, ELEMENT y) {
  x = VALUE(x);
  y = VALUE(y);
  switch (operation) {
    case kAdd: return VALUE((Wrapping)x + (Wrapping)y);
    case kSubtract: return (Wrapping)x - (Wrapping)y;
    case kMultiply: return (Wrapping)x * (Wrapping)y;
    case kDivide: return y == 0 ? 0 : is_minus_one(y) ? negated(x) : x / y;
    case kMax: return x < y ? y : x;
    case kMin: return x > y ? y : x;
    case kFloored:
    case kTruncated: return remainder_of(x, y, operation == kFloored);
#if !ELEMENT_f32
    case kMagnitude: return abs(x);
    case kSignum: return (x > 0) - (x < 0);
#endif
    default: return y;
  }
}

#endif

#ifdef INDEX

// An index as its position from the front of an axis. One outside the axis is left for the host, and gives 0.
INLINE int position_of(INDEX index, int size, global struct BadIndex* bad) {
  if (index >= -size && index < size) return index < 0 ? index + size : index;
  if (atomic_cmpxchg(&bad->size, 0, size) == 0) vstore2(as_int2(index), 0, bad->index.words);
  return 0;
}

#endif
