find_package(OpenMP REQUIRED COMPONENTS CXX)
target_sources(ridge_kernels PRIVATE attention.cpp integer_gemm.cpp primitive.cpp provider.cpp race.cpp)
target_link_libraries(ridge_kernels PRIVATE ridge::onednn ${OpenMP_CXX_LIBRARIES})
set_source_files_properties(primitive.cpp TARGET_DIRECTORY ridge_kernels PROPERTIES COMPILE_OPTIONS ${OpenMP_CXX_FLAGS})
