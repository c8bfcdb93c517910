// Converts from SOURCE to TARGET, as the host does. Any device can store f16 and bf16. An f32 target is first rounded
// to the type ROUNDED, if there is one.

// To nearest with ties to even. A NaN stays one.
INLINE ushort to_bfloat(float x) {
  const uint upper = as_uint(x) >> 16;
  return isnan(x) ? upper | 0x40 : (as_uint(x) + 0x7fff + (upper & 1)) >> 16;
}

INLINE float from_bfloat(ushort bits) { return as_float((uint)bits << 16); }

INLINE float rounded(float x) {
#if ROUNDED_f16
  ushort bits;
  vstore_half_rte(x, 0, (private half*)&bits);
  return vload_half(0, (private const half*)&bits);
#elif ROUNDED_bf16
  return from_bfloat(to_bfloat(x));
#else
  return x;
#endif
}

#if SOURCE_f16
#define READ(position) vload_half(position, source)
#elif SOURCE_bf16
#define READ(position) from_bfloat(source[position])
#elif SOURCE_bool
#define READ(position) (source[position] != 0)
#else
#define READ(position) source[position]
#endif

#if TARGET_f16
#define WRITE(x, position) vstore_half_rte(x, position, target)
#elif TARGET_bf16
#define WRITE(x, position) target[position] = to_bfloat(x)
#elif TARGET_f32
#define WRITE(x, position) target[position] = rounded(x)
#elif TARGET_bool
#define WRITE(x, position) target[position] = (x) != 0
#elif defined(WHOLE)
// A real number drops its fraction, and saturates to the 64 bits of WHOLE. The target then keeps the low bits of that.
INLINE TARGET whole_part(float x) {
#if TARGET_u64
  if (x >= 0x1p63f && x < 0x1p64f) return x;
#endif
  return isnan(x) ? 0 : x >= 0x1p63f ? LONG_MAX : x < -0x1p63f ? LONG_MIN : (WHOLE)x;
}
#define WRITE(x, position) target[position] = whole_part(x)
#else
#define WRITE(x, position) target[position] = x
#endif

KERNEL cast(int tasks, global TARGET* target, global const SOURCE* source, const struct Nest nest) {
  FOR_PATCH(tasks, nest, WRITE(READ(at.first), at.target));
}
