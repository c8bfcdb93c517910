file(GLOB embedded CONFIGURE_DEPENDS include/* src/*)
ridge_embed(ridge_c_sources ridge::c ${embedded})

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
target_sources(ridge_kernels PRIVATE ${sources})
list(FILTER sources EXCLUDE REGEX "/routines.cpp$") # the names in src/ are global
ridge_unite(ridge_kernels ${sources})
set_source_files_properties(routines.cpp TARGET_DIRECTORY ridge_kernels
  PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_SOURCE_DIR}/include)
target_link_libraries(ridge_kernels PRIVATE ridge_c_sources)
