find_package(GTest REQUIRED)
include(GoogleTest)

ridge_layer(test helpers/fixtures.cpp helpers/process.cpp helpers/sample_graphs.cpp)
target_link_libraries(ridge_test PUBLIC ridge_tools GTest::gmock GTest::gtest_main nlohmann_json::nlohmann_json)
target_compile_definitions(ridge_test PRIVATE
  RIDGE_DEFAULT_CORPUS="${PROJECT_SOURCE_DIR}/../shared/corpus" RIDGE_PROGRAM_FOLDER="${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
# The time goes into the code under test, so the tests themselves are built quickly.
target_compile_options(ridge_test PUBLIC -O0)

# Both benchmark programs with providers that go wrong on purpose.
add_executable(ridge-faulty bench/faulty_program.cpp)
target_link_libraries(ridge-faulty PRIVATE ridge_bench)
set_target_properties(ridge-faulty PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)

add_executable(ridge-gate-rows gate/rows.cpp)
target_link_libraries(ridge-gate-rows PRIVATE benchmark::benchmark)
set_target_properties(ridge-gate-rows PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)

function(ridge_test_program name)
  add_executable(${name} ${ARGN})
  target_link_libraries(${name} PRIVATE ridge_test)
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
  # Ridge's and PoCL's compiled programs are shared between tests, and stay out of the user's own cache folder.
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60 NO_PRETTY_VALUES
    PROPERTIES TIMEOUT 600 ENVIRONMENT XDG_CACHE_HOME=${PROJECT_BINARY_DIR}/test/cache)
endfunction()

file(GLOB_RECURSE tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *_test.cpp)
list(REMOVE_ITEM tests graphs/memory_test.cpp)
if(NOT TARGET OpenCL::OpenCL)
  list(REMOVE_ITEM tests kernels/opencl_test.cpp bench/devices_test.cpp tools/cache_test.cpp)
endif()
ridge_test_program(ridge-tests ${tests})
target_link_libraries(ridge-tests PRIVATE ridge_schemas $<TARGET_NAME_IF_EXISTS:OpenCL::OpenCL>)
add_dependencies(ridge-tests ridge ridge-kernels ridge-networks ridge-faulty ridge-gate-rows ml_benchmark)

# The fuzz preset links this; here it is only kept compiling.
add_library(ridge_fuzz_targets OBJECT fuzz/targets.cpp)
target_link_libraries(ridge_fuzz_targets PRIVATE ridge_test)

# This one replaces malloc, as the sanitizers do.
if(NOT RIDGE_SANITIZE)
  ridge_test_program(ridge-memory-tests graphs/memory_test.cpp)
endif()
