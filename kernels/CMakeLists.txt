file(GLOB_RECURSE sources CONFIGURE_DEPENDS
  types/*.cpp ops/*.cpp runtime/*.cpp core/*.cpp validation/*.cpp providers/reference/*.cpp providers/simd/*.cpp)
ridge_layer(kernels ${sources} providers/fallbacks.cpp providers/registry.cpp providers/opencl/program_cache.cpp)
file(GLOB_RECURSE operators CONFIGURE_DEPENDS ops/*.cpp)
file(GLOB plain CONFIGURE_DEPENDS types/*.cpp validation/*.cpp providers/simd/typed/*.cpp)
list(FILTER plain EXCLUDE REGEX "typed/(movement|top_k)") # Highway includes these again for each target
ridge_unite(ridge_kernels ${operators} ${plain})
set_source_files_properties(${operators} PROPERTIES UNITY_GROUP ops)
target_link_libraries(ridge_kernels PUBLIC ridge_support hwy::hwy
  PRIVATE Threads::Threads nlohmann_json::nlohmann_json PkgConfig::xxhash)
# Tiles are arrays of vectors, which sizeless vectors cannot form. SSSE3 alone is too rare to repay its build time.
# The portable build of the kernels is Highway's scalar target; newer compilers would otherwise get emulated vectors.
target_compile_definitions(ridge_kernels PUBLIC HWY_BROKEN_EMU128=1
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

include(providers/simd/flags.cmake)
ridge_simd_flags(${CMAKE_CURRENT_SOURCE_DIR})
set_property(SOURCE providers/reference/encoded.cpp APPEND PROPERTY COMPILE_OPTIONS -ffp-contract=off)

# What 'ridge compile --backend=simd' ships.
file(GLOB_RECURSE shipped CONFIGURE_DEPENDS providers/simd/* types/* ops/*)
list(FILTER shipped EXCLUDE REGEX "/simd/(language/|(common/blocking.cpp|peaks|provider|sources)[.a-z]*$)")
foreach(name IN ITEMS
    kernels/core/chain kernels/core/f32_fallback kernels/core/integer kernels/core/loops kernels/core/problem
    kernels/runtime/optimisations kernels/runtime/threads kernels/runtime/work_stealing
    support/numeric/blocks support/numeric/data_type support/numeric/tensor support/system/memory support/text)
  list(APPEND shipped ${PROJECT_SOURCE_DIR}/${name}.h ${PROJECT_SOURCE_DIR}/${name}.cpp)
endforeach()
foreach(name IN ITEMS
    kernels/core/epilogue kernels/core/kernel kernels/core/line_kernel kernels/core/lookahead kernels/core/provider
    kernels/core/winograd_points kernels/runtime/choices kernels/runtime/workers
    support/clock support/error support/numeric/elements support/system/cpu_features)
  list(APPEND shipped ${PROJECT_SOURCE_DIR}/${name}.h)
endforeach()
list(APPEND shipped ${PROJECT_SOURCE_DIR}/support/numeric/block_quantizer.cpp)
ridge_embed(ridge_simd_sources ridge::simd BASE ${PROJECT_SOURCE_DIR} ${shipped})
ridge_embed(ridge_fp16_sources ridge::simd::fp16
  BASE ${FP16_INCLUDE_DIR} ${FP16_INCLUDE_DIR}/fp16/fp16.h ${FP16_INCLUDE_DIR}/fp16/bitcasts.h)
target_link_libraries(ridge_kernels PRIVATE ridge_simd_sources ridge_fp16_sources)

add_subdirectory(providers/c)

# Adds a library provider, or says what leaving it out costs.
function(ridge_optional_provider name target cost)
  if(NOT TARGET ${target})
    message(NOTICE "Building without the ${name} provider: ${cost}")
    return()
  endif()
  string(TOUPPER ${name} upper)
  target_compile_definitions(ridge_kernels PRIVATE RIDGE_HAS_${upper})
  add_subdirectory(providers/${name})
endfunction()

ridge_optional_provider(eigen Eigen3::Eigen "no rows for Eigen")
ridge_optional_provider(xnnpack ridge::xnnpack "no rows for XNNPACK, and one rival fewer for the tuner")
ridge_optional_provider(onednn ridge::onednn "no rows for oneDNN, and one rival fewer for the tuner")
ridge_optional_provider(opencl OpenCL::OpenCL "no GPUs, and no 'ridge compile --backend=opencl'")
ridge_optional_provider(clblast ridge::clblast "no peer for the opencl provider")
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  ridge_optional_provider(acl ridge::acl "no rows for the Arm Compute Library")
endif()
