find_package(GTest REQUIRED)
include(GoogleTest)

option(RIDGE_READER_TESTS_ONLY "Build only the tests of the model formats and the planner, as ridge-reader-tests" OFF)

# The kernel tests need no layer above kernels/, and so are quick to build for another architecture.
ridge_layer(test helpers/acceptance.cpp helpers/fixtures.cpp)
target_link_libraries(ridge_test PUBLIC ridge_kernels GTest::gmock GTest::gtest_main)
target_compile_definitions(ridge_test PRIVATE RIDGE_REPOSITORY_ROOT="${PROJECT_SOURCE_DIR}")
# The time goes into the code under test, so the tests themselves are built quickly.
target_compile_options(ridge_test PUBLIC -O0)

add_library(ridge_test_helpers STATIC helpers/process.cpp helpers/sample_graphs.cpp)
target_link_libraries(ridge_test_helpers PUBLIC ridge_test ridge_models nlohmann_json::nlohmann_json)
target_compile_definitions(ridge_test_helpers PRIVATE RIDGE_PROGRAM_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")

# Both benchmark programs with providers that go wrong on purpose.
add_executable(ridge-faulty bench/faulty_program.cpp)
target_link_libraries(ridge-faulty PRIVATE ridge_bench)
set_target_properties(ridge-faulty PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)

add_executable(ridge-gate-rows gate/rows.cpp)
target_link_libraries(ridge-gate-rows PRIVATE benchmark::benchmark)
set_target_properties(ridge-gate-rows PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)

function(ridge_test_program name helpers)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ${helpers})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  # Ridge's and PoCL's compiled programs are shared between tests, and stay out of the user's own cache folder.
  # PoCL compiles each program twice if it also specialises it, which only the tests of sweeps on devices ask for.
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES TIMEOUT 600 ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test/cache
    ENVIRONMENT_MODIFICATION POCL_WORK_GROUP_SPECIALIZATION=set:0)
endfunction()

file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(REMOVE_ITEM tests graphs/execution/memory_test.cpp)
set(common_headers <filesystem> <fmt/format.h> <gmock/gmock.h> <nlohmann/json.hpp>)

# These need no layer above models/ and none of Ridge's programs.
if(RIDGE_READER_TESTS_ONLY)
  list(FILTER tests INCLUDE REGEX "^(models/formats|graphs/execution)/")
  ridge_test_program(ridge-reader-tests ridge_test_helpers ${tests})
  ridge_unite(ridge-reader-tests ${tests})
  target_link_libraries(ridge-reader-tests PRIVATE ridge_schemas)
  target_precompile_headers(ridge-reader-tests PRIVATE ${common_headers})
  # The kernels do the arithmetic, so the layers above them can be built quickly too.
  foreach(library IN ITEMS ridge_graphs ridge_formats ridge_schemas)
    target_compile_options(${library} PRIVATE -O0)
  endforeach()
  return()
endif()

set(kernel_tests kernels/providers/precisions_test.cpp kernels/providers/providers_test.cpp
  kernels/providers/reference_test.cpp kernels/providers/simd_dynamic_test.cpp
  kernels/providers/simd_language_test.cpp
  kernels/providers/typed_test.cpp kernels/providers/variants_test.cpp kernels/runtime/threads_test.cpp
  support/system/machine_test.cpp)
ridge_test_program(ridge-kernel-tests ridge_test ${kernel_tests})
target_link_libraries(ridge-kernel-tests PRIVATE PkgConfig::hwloc)

list(REMOVE_ITEM tests ${kernel_tests})
if(NOT TARGET ridge::onednn)
  list(REMOVE_ITEM tests kernels/providers/onednn_test.cpp)
else()
  add_test(NAME OneDnn.PassesWhenHeldToSse41 COMMAND ridge-kernel-tests --gtest_brief=1
    --gtest_filter=*ElementwiseLrn*onednn*:*Providers.Depthwise*onednn_threads3)
  set_tests_properties(OneDnn.PassesWhenHeldToSse41 PROPERTIES ENVIRONMENT ONEDNN_MAX_CPU_ISA=SSE41)
endif()
if(NOT TARGET ridge::clblast)
  list(REMOVE_ITEM tests kernels/providers/clblast_test.cpp)
endif()
if(RIDGE_ONEDNN_ROOT)
  list(REMOVE_ITEM tests tools/installation_test.cpp) # such a build cannot be installed
endif()
if(NOT TARGET OpenCL::OpenCL)
  list(REMOVE_ITEM tests kernels/providers/gpu_compilers_test.cpp kernels/providers/opencl_test.cpp
    bench/harness/devices_test.cpp tools/ridge/cache_test.cpp)
endif()
ridge_test_program(ridge-tests ridge_test_helpers ${tests})
ridge_unite(ridge-tests ${tests})
target_link_libraries(ridge-tests PRIVATE ridge_tools ridge_schemas $<TARGET_NAME_IF_EXISTS:OpenCL::OpenCL>
  $<TARGET_NAME_IF_EXISTS:ridge::clblast>)
target_precompile_headers(ridge-tests PRIVATE ${common_headers})
add_dependencies(ridge-tests ridge ridge-kernels ridge-networks ridge-faulty ridge-gate-rows ridge-kernel-tests
  ml_benchmark ridge_library ridge_manuals)

foreach(script IN ITEMS fetch_corpus report_skips)
  add_test(NAME Scripts.${script} COMMAND python3 -B ${CMAKE_CURRENT_SOURCE_DIR}/scripts/${script}_test.py)
endforeach()

# The fuzz preset links this; here it is only kept compiling.
add_library(ridge_fuzz_targets OBJECT fuzz/targets.cpp)
target_link_libraries(ridge_fuzz_targets PRIVATE ridge_test_helpers)

# This one replaces malloc, as the sanitizers do.
if(NOT RIDGE_SANITIZE)
  ridge_test_program(ridge-memory-tests ridge_test_helpers graphs/execution/memory_test.cpp)
endif()
