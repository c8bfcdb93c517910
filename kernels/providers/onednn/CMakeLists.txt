find_package(OpenMP REQUIRED COMPONENTS CXX)
set(sources attention.cpp faults.cpp integer_gemm.cpp primitive.cpp provider.cpp)
target_sources(ridge_kernels PRIVATE ${sources} race.cpp)
target_link_libraries(ridge_kernels PRIVATE ridge::onednn ${OpenMP_CXX_LIBRARIES})
set_property(SOURCE primitive.cpp TARGET_DIRECTORY ridge_kernels PROPERTY COMPILE_OPTIONS ${OpenMP_CXX_FLAGS})
# Only these sources get the path, so that only they are compiled again for another oneDNN.
if(RIDGE_ONEDNN_ROOT)
  set_property(SOURCE ${sources} TARGET_DIRECTORY ridge_kernels
    APPEND PROPERTY COMPILE_OPTIONS -isystem${RIDGE_ONEDNN_ROOT}/include)
endif()
