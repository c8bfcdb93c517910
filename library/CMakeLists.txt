# ridge::ridge: all the layers but tools/ as one shared library, whose public headers are those in ridge/.
set(layers ridge_bench ridge_models ridge_graphs ridge_kernels ridge_support)
set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)

# What they include is copied under ridge/detail, where it cannot meet a user's own support/ or models/.
set(details
  bench/programs/programs.h
  graphs/execution/executor.h graphs/ir/graph.h graphs/execution/lowering.h graphs/passes/passes.h graphs/execution/plan.h
  kernels/types/constant.h kernels/runtime/device.h kernels/types/encoding.h kernels/core/kernel.h kernels/types/layout.h kernels/ops/ops.h
  kernels/core/problem.h kernels/core/provider.h kernels/runtime/runtime.h kernels/runtime/threads.h kernels/types/window.h
  models/core/model.h
  support/error.h support/io/files.h support/system/memory.h support/numeric/tensor.h)

function(ridge_publish source name)
  file(READ ${source} text)
  string(REGEX REPLACE "#include \"(bench|graphs|kernels|models|support)/" "#include \"ridge/detail/\\1/" text "${text}")
  file(GENERATE OUTPUT ${headers}/ridge/${name} CONTENT "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
endfunction()

foreach(name IN ITEMS benchmarks.h kernels.h networks.h)
  ridge_publish(${CMAKE_CURRENT_SOURCE_DIR}/ridge/${name} ${name})
endforeach()
foreach(name IN LISTS details)
  ridge_publish(${PROJECT_SOURCE_DIR}/${name} detail/${name})
endforeach()

file(CONFIGURE OUTPUT none.cpp CONTENT "")
add_library(ridge_library SHARED ${CMAKE_CURRENT_BINARY_DIR}/none.cpp)
add_library(ridge::ridge ALIAS ridge_library)
set_target_properties(ridge_library PROPERTIES
  OUTPUT_NAME ridge EXPORT_NAME ridge SOVERSION ${PROJECT_VERSION} INSTALL_RPATH "$ORIGIN/ridge")
target_compile_features(ridge_library PUBLIC cxx_std_20)
target_include_directories(ridge_library SYSTEM INTERFACE
  $<BUILD_INTERFACE:${headers}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
target_link_libraries(ridge_library PUBLIC fmt::fmt PRIVATE -Wl,--whole-archive ${archives} -Wl,--no-whole-archive ${layers})
target_link_options(ridge_library PRIVATE LINKER:-Bsymbolic-functions)
