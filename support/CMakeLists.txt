set(version_source ${CMAKE_CURRENT_BINARY_DIR}/version.cpp)
add_custom_target(ridge_version
  COMMAND ${CMAKE_COMMAND} -DSOURCE_DIR=${PROJECT_SOURCE_DIR} -DOUTPUT=${version_source} -DVERSION=${PROJECT_VERSION}
          -DBUILD_TYPE=${CMAKE_BUILD_TYPE} "-DCOMPILER=${CMAKE_CXX_COMPILER_ID} ${CMAKE_CXX_COMPILER_VERSION}"
          -P ${PROJECT_SOURCE_DIR}/cmake/stamp_version.cmake
  BYPRODUCTS ${version_source} VERBATIM)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ridge_layer(support ${sources} ${version_source})
target_link_libraries(ridge_support PUBLIC fmt::fmt
  PRIVATE Boost::headers CLI11::CLI11 PkgConfig::archive PkgConfig::hwloc PkgConfig::xxhash)
target_include_directories(ridge_support SYSTEM PUBLIC ${FP16_INCLUDE_DIR})
