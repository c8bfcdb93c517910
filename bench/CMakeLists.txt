file(GLOB_RECURSE adapters CONFIGURE_DEPENDS engines/adapters/*.py engines/adapters/*.cpp engines/adapters/*.h)
ridge_embed(ridge_adapters ridge::adapters ${adapters})

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
ridge_layer(bench ${sources})
list(FILTER sources EXCLUDE REGEX /programs/) # the two programs have the same private names
ridge_unite(ridge_bench ${sources})
# What it times and measures is in the layers below, and its own code counts in every worker's resident memory.
target_compile_options(ridge_bench PRIVATE -Os)
target_link_libraries(ridge_bench
  PUBLIC ridge_models benchmark::benchmark
  PRIVATE ridge_adapters nlohmann_json::nlohmann_json PkgConfig::xxhash Threads::Threads)
