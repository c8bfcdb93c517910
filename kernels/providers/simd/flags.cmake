# How the simd kernels are compiled, in Ridge and in what 'ridge compile' makes. FOLDER is kernels/.
function(ridge_simd_flags folder)
  set(simd ${folder}/providers/simd)

  # Requantisation gives the same bits on every CPU only if no multiplication and addition are fused into an FMA.
  file(GLOB quantized ${simd}/quantized/*.cpp)
  set_property(SOURCE ${quantized} ${folder}/core/integer.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)

  # A microkernel needs every vector register. GCC would keep the epilogue's constants in some or, on Arm, weights
  # that it has loaded early, and spill accumulators in the inner loop.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set_property(SOURCE ${simd}/gemm/tile.cpp ${simd}/gemm/batched_gemm.cpp ${simd}/attention/panel.cpp
      ${simd}/gemm/dense.cpp ${simd}/quantized/words.cpp ${simd}/language/products.cpp
      APPEND PROPERTY COMPILE_OPTIONS -fno-tree-loop-im -fno-move-loop-invariants -fno-schedule-insns)
    # These have several independent vectors in a loop, for the compiler to interleave.
    set_property(SOURCE ${simd}/elementwise/elementwise.cpp ${simd}/elementwise/unary.cpp
      APPEND PROPERTY COMPILE_OPTIONS -fschedule-insns -fsched-pressure)
  endif()
endfunction()
