file(GLOB adapters CONFIGURE_DEPENDS engines/adapters/*.py engines/adapters/*.cpp engines/adapters/*.h)
ridge_embed(ridge_adapters ridge::adapters ${adapters})

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
ridge_layer(bench ${sources})
list(FILTER sources EXCLUDE REGEX /programs/) # the two programs have the same private names
ridge_unite(ridge_bench ${sources})
target_link_libraries(ridge_bench
  PUBLIC ridge_models benchmark::benchmark
  PRIVATE ridge_adapters nlohmann_json::nlohmann_json PkgConfig::xxhash Threads::Threads)
