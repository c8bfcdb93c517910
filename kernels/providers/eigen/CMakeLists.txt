target_sources(ridge_kernels PRIVATE gemm.cpp matmul.cpp provider.cpp sliding.cpp)

# One build of routines.cpp, with these compiler flags. See routines.h.
function(ridge_eigen_build name)
  set(target ridge_eigen_${name})
  add_library(${target} SHARED routines.cpp)
  target_link_libraries(${target} PRIVATE Eigen3::Eigen)
  target_compile_options(${target} PRIVATE -fvisibility=hidden ${ARGN})
  target_compile_definitions(${target} PRIVATE
    RIDGE_EIGEN_ROUTINES=${name}_routines RIDGE_EIGEN_INSTRUCTION_SET="${name}")
  target_link_options(${target} PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
  target_link_libraries(ridge_kernels PRIVATE ${target})
endfunction()

ridge_eigen_build(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  ridge_eigen_build(avx2 -mavx2 -mfma)
  # GCC 12 warns about its own AVX-512 headers.
  ridge_eigen_build(avx512 -mavx512f -mavx512dq -mfma -Wno-uninitialized
                    $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)
endif()
