// Converts from SOURCE to TARGET, as the host does. An f32 target is first rounded to the type ROUNDED, if there is
// one.

INLINE float rounded(float x) {
#ifdef rounded_type
  const struct Tensor narrow = {0, rounded_type};
  float lanes[WIDTH];
  STORE(decode(narrow, encode(narrow, (Vector)x)), lanes);
  return lanes[0];
#else
  return x;
#endif
}

INLINE TARGET converted(SOURCE x) {
#if SOURCE_bool
  x = x != 0;
#endif
#if TARGET_f32
  return rounded(x);
#elif TARGET_bool
  return x != 0;
#elif defined(WHOLE)
  // A real number drops its fraction, and saturates to the 64 bits of WHOLE. The target then keeps the low bits of
  // that.
#if TARGET_u64
  if (x >= 0x1p63f && x < 0x1p64f) return x;
#endif
  return isnan(x) ? 0 : x >= 0x1p63f ? LONG_MAX : x < -0x1p63f ? LONG_MIN : (WHOLE)x;
#else
  return x;
#endif
}

KERNEL cast(const struct Header header, global TARGET* target, global const SOURCE* source, const struct Nest nest) {
  FOR_PATCH(header.tasks, nest,
            {READ_OPERAND(SOURCE, x, source + at.first, step.first)
                 WRITE_RESULT(TARGET, target + at.target, converted(x[lane]))})
}
