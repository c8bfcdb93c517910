target_sources(ridge_kernels PRIVATE algorithms.cpp provider.cpp tuner_results.cpp)
target_link_libraries(ridge_kernels PRIVATE ridge::clblast)
