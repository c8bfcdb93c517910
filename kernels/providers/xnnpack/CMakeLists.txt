# XNNPACK has no version number of its own, so reports give that of its package.
execute_process(COMMAND dpkg-query --search ${xnnpack_LIBRARY} OUTPUT_VARIABLE owner ERROR_QUIET)
set(version unknown)
if(owner MATCHES "^([^ ]+): ")
  execute_process(COMMAND dpkg-query --show [[--showformat=${Version}]] ${CMAKE_MATCH_1} OUTPUT_VARIABLE version)
endif()

target_sources(ridge_kernels PRIVATE half.cpp provider.cpp threads.cpp)
target_link_libraries(ridge_kernels PRIVATE ridge::xnnpack ridge::pthreadpool)
set_source_files_properties(provider.cpp TARGET_DIRECTORY ridge_kernels
  PROPERTIES COMPILE_DEFINITIONS RIDGE_XNNPACK_VERSION="${version}")
