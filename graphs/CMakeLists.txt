file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
ridge_layer(graphs ${sources})
ridge_unite(ridge_graphs ${sources})
target_link_libraries(ridge_graphs PUBLIC ridge_kernels PRIVATE nlohmann_json::nlohmann_json PkgConfig::xxhash)
