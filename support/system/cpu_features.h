#pragma once

#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

// int8 and bf16 dot-product instructions, and Arm's f16 arithmetic, which Highway's targets do not tell apart. Ask only
// once the vector instruction set itself is known to be usable.
namespace ridge {

#if defined(__x86_64__)
struct ExtendedFeatures {
  explicit ExtendedFeatures(unsigned page) { __get_cpuid_count(7, page, &a, &b, &c, &d); }
  unsigned a = 0, b = 0, c = 0, d = 0;
};

// The answers are cached, since CPUID is slow under a hypervisor.
inline bool has_avx512_vnni() {
  static const bool has = (ExtendedFeatures(0).c >> 11 & 1) != 0;
  return has;
}

inline bool has_avx_vnni() {
  static const bool has = (ExtendedFeatures(1).a >> 4 & 1) != 0;
  return has;
}

inline bool has_avx512_bf16() {
  static const bool has = (ExtendedFeatures(1).a >> 5 & 1) != 0;
  return has;
}

inline bool has_amx_bf16() {
  static const bool has = (ExtendedFeatures(0).d >> 22 & 1) != 0;
  return has;
}

// Linux has to be asked for AMX's tile registers, once for the process.
inline bool may_use_amx() {
  constexpr int kRequestPermission = 0x1023;
  constexpr int kTileData = 18;
  static const bool may =
      (ExtendedFeatures(0).d >> 25 & 1) != 0 && syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
  return may;
}

// Without VNNI, libraries add pairs of products in 16 bits, and their manuals ask for weights of 7 bits.
inline int library_weight_bits() { return has_avx_vnni() || has_avx512_vnni() ? 8 : 7; }
#else
inline bool has_avx512_vnni() { return false; }
inline bool has_avx_vnni() { return false; }
inline bool has_avx512_bf16() { return false; }
inline bool has_amx_bf16() { return false; }
inline bool may_use_amx() { return false; }
inline int library_weight_bits() { return 8; }
#endif

#if defined(__aarch64__)
inline bool has_neon_dot_products() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) != 0; }
inline bool has_neon_halves() { return (getauxval(AT_HWCAP) & HWCAP_ASIMDHP) != 0; }
inline bool has_neon_bf16() { return (getauxval(AT_HWCAP2) >> 14 & 1) != 0; }  // older C libraries lack HWCAP2_BF16
#else
inline bool has_neon_dot_products() { return false; }
inline bool has_neon_halves() { return false; }
inline bool has_neon_bf16() { return false; }
#endif

}  // namespace ridge
