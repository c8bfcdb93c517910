file(GLOB_RECURSE embedded CONFIGURE_DEPENDS cl/*)
ridge_embed(ridge_opencl_sources ridge::opencl ${embedded})

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/program_cache.cpp$") # it is built without OpenCL too
target_sources(ridge_kernels PRIVATE ${sources})
ridge_unite(ridge_kernels ${sources})
target_link_libraries(ridge_kernels PRIVATE OpenCL::OpenCL ridge_opencl_sources)
