# The library's headers do not compile as C++20.
add_library(ridge_acl STATIC function.cpp)
set_target_properties(ridge_acl PROPERTIES CXX_STANDARD 17)
target_link_libraries(ridge_acl PRIVATE ridge::acl ridge::acl_core)

target_sources(ridge_kernels PRIVATE provider.cpp)
target_link_libraries(ridge_kernels PRIVATE ridge_acl)
