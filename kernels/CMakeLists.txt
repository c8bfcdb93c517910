file(GLOB simd CONFIGURE_DEPENDS simd/*.cpp)
file(GLOB narrow CONFIGURE_DEPENDS simd/narrow/*.cpp)
ridge_layer(kernels
  constant.cpp descriptor.cpp device.cpp encoding.cpp integer.cpp layout.cpp loops.cpp ops.cpp problem.cpp provider.cpp
  runtime.cpp threads.cpp trial.cpp widened.cpp window.cpp work.cpp work_stealing.cpp
  opencl/program_cache.cpp opencl/recording.cpp
  reference/arithmetic.cpp reference/encoded.cpp reference/movement.cpp reference/provider.cpp
  ${simd} ${narrow})
target_link_libraries(ridge_kernels PUBLIC ridge_support hwy::hwy
  PRIVATE Threads::Threads nlohmann_json::nlohmann_json PkgConfig::xxhash)
# Tiles are arrays of vectors, which sizeless vectors cannot form. SSSE3 alone is too rare to repay its build time.
# The kernels' portable form is the scalar target, in whose place newer compilers would get emulated vectors.
target_compile_definitions(ridge_kernels PUBLIC HWY_BROKEN_EMU128=1
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

include(simd/flags.cmake)
ridge_simd_flags(${CMAKE_CURRENT_SOURCE_DIR})
set_property(SOURCE reference/encoded.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)

# What 'ridge compile --backend=simd' ships.
file(GLOB_RECURSE shipped CONFIGURE_DEPENDS simd/*.cpp simd/*.h simd/*.cmake)
list(FILTER shipped EXCLUDE REGEX "/simd/(blocking.cpp|ceilings|provider|sources)[.a-z]*$")
foreach(name IN ITEMS
    kernels/constant kernels/encoding kernels/integer kernels/layout kernels/loops kernels/ops kernels/problem
    kernels/threads kernels/widened kernels/window kernels/work_stealing
    support/memory support/optimisations support/tensor support/text)
  list(APPEND shipped ${PROJECT_SOURCE_DIR}/${name}.h ${PROJECT_SOURCE_DIR}/${name}.cpp)
endforeach()
foreach(name IN ITEMS
    kernels/device kernels/kernel kernels/provider kernels/runtime support/dot_products support/elements support/error)
  list(APPEND shipped ${PROJECT_SOURCE_DIR}/${name}.h)
endforeach()
ridge_embed(ridge_simd_sources ridge::simd BASE ${PROJECT_SOURCE_DIR} ${shipped})
target_link_libraries(ridge_kernels PRIVATE ridge_simd_sources)

add_subdirectory(c)

# Adds a library provider, or says what leaving it out costs.
function(ridge_optional_provider name target cost)
  if(NOT TARGET ${target})
    message(NOTICE "Building without the ${name} provider: ${cost}")
    return()
  endif()
  string(TOUPPER ${name} upper)
  target_compile_definitions(ridge_kernels PRIVATE RIDGE_HAS_${upper})
  add_subdirectory(${name})
endfunction()

ridge_optional_provider(eigen Eigen3::Eigen "no rows for Eigen")
ridge_optional_provider(xnnpack ridge::xnnpack "no rows for XNNPACK, and one rival fewer for the tuner")
ridge_optional_provider(onednn ridge::onednn "no rows for oneDNN, and one rival fewer for the tuner")
ridge_optional_provider(opencl OpenCL::OpenCL "no GPUs, and no 'ridge compile --backend=opencl'")
ridge_optional_provider(clblast ridge::clblast "no peer for the opencl provider")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  ridge_optional_provider(acl ridge::acl "no rows for the Arm Compute Library")
endif()
