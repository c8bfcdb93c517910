# How the simd kernels are compiled, in Ridge and in what 'ridge compile' makes. FOLDER is kernels/.
function(ridge_simd_flags folder)
  # Requantisation gives the same bits on every CPU only if no product is fused with its sum.
  file(GLOB narrow ${folder}/simd/narrow/*.cpp)
  set_property(SOURCE ${narrow} ${folder}/integer.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)

  # A tile needs every vector register. GCC would keep the epilogue's constants in some or, on Arm, weights that it
  # has loaded early, and spill sums in the inner loop.
  if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
    set_property(SOURCE ${folder}/simd/tile.cpp ${folder}/simd/point_products.cpp ${folder}/simd/narrow/words.cpp
      APPEND PROPERTY COMPILE_OPTIONS -fno-tree-loop-im -fno-move-loop-invariants -fno-schedule-insns)
  endif()
endfunction()
