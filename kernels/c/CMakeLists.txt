file(GLOB embedded CONFIGURE_DEPENDS src/*)
ridge_embed(ridge_c_sources ridge::c ${embedded})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(ridge_kernels PRIVATE ${sources})
list(FILTER sources EXCLUDE REGEX "/routines.cpp$") # the names in src/ are global
ridge_unite(ridge_kernels ${sources})
target_link_libraries(ridge_kernels PRIVATE ridge_c_sources)
