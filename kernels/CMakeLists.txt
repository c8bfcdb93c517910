file(GLOB simd CONFIGURE_DEPENDS simd/*.cpp)
file(GLOB narrow CONFIGURE_DEPENDS simd/narrow/*.cpp)
ridge_layer(kernels
  constant.cpp descriptor.cpp device.cpp encoding.cpp integer.cpp layout.cpp loops.cpp ops.cpp problem.cpp provider.cpp
  runtime.cpp threads.cpp trial.cpp widened.cpp window.cpp work.cpp opencl/program_cache.cpp
  reference/arithmetic.cpp reference/encoded.cpp reference/movement.cpp reference/provider.cpp
  ${simd} ${narrow})
target_link_libraries(ridge_kernels PUBLIC ridge_support hwy::hwy
  PRIVATE ridge::pthreadpool Threads::Threads nlohmann_json::nlohmann_json PkgConfig::xxhash)
# Tiles are arrays of vectors, which sizeless vectors cannot form. SSSE3 alone is too rare to repay its build time.
target_compile_definitions(ridge_kernels PUBLIC
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

# Requantisation gives the same bits on every CPU only if no product is fused with its sum.
set_property(SOURCE ${narrow} integer.cpp reference/encoded.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)

# A tile needs every vector register. GCC would keep the epilogue's constants in some, and spill sums in the inner loop.
if(CMAKE_CXX_COMPILER_ID STREQUAL GNU)
  set_property(SOURCE simd/tile.cpp simd/point_products.cpp simd/narrow/words.cpp
    APPEND PROPERTY COMPILE_OPTIONS -fno-tree-loop-im -fno-move-loop-invariants)
endif()

# Adds a library provider, or says what leaving it out costs.
function(ridge_optional_provider name target)
  if(NOT TARGET ${target})
    message(STATUS "Building without the ${name} provider: its rows will give that as their reason")
    return()
  endif()
  string(TOUPPER ${name} upper)
  target_compile_definitions(ridge_kernels PRIVATE RIDGE_HAS_${upper})
  add_subdirectory(${name})
endfunction()

ridge_optional_provider(eigen Eigen3::Eigen)
ridge_optional_provider(xnnpack ridge::xnnpack)
ridge_optional_provider(onednn ridge::onednn)
ridge_optional_provider(opencl OpenCL::OpenCL)
ridge_optional_provider(clblast ridge::clblast)
