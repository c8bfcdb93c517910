set(embedded
  arguments.h vectors.cl tasks.cl folds.cl
  cast.cl copy.cl depthwise.cl elementwise.cl lrn.cl matmul.cl matrix_vector_gpu.cl normalise.cl pool.cl product_cpu.cl
  product_gpu.cl reduce.cl resize.cl softmax.cl spin.cl stream.cl unary.cl)
list(TRANSFORM embedded PREPEND ${CMAKE_CURRENT_SOURCE_DIR}/cl/)
ridge_embed(ridge_opencl_sources ridge::opencl ${embedded})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/(program_cache|recording).cpp$") # they are built without OpenCL too
target_sources(ridge_kernels PRIVATE ${sources})
ridge_unite(ridge_kernels ${sources})
target_link_libraries(ridge_kernels PRIVATE OpenCL::OpenCL ridge_opencl_sources)
