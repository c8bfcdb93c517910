file(GLOB adapters CONFIGURE_DEPENDS engines/adapters/*.py engines/adapters/*.cpp engines/adapters/*.h)
ridge_embed(ridge_adapters ridge::adapters ${adapters})

file(GLOB harness CONFIGURE_DEPENDS *.cpp)
file(GLOB engines CONFIGURE_DEPENDS engines/*.cpp)
ridge_layer(bench ${harness} ${engines})
ridge_unite(ridge_bench ${engines})
target_link_libraries(ridge_bench
  PUBLIC ridge_models benchmark::benchmark
  PRIVATE ridge_adapters nlohmann_json::nlohmann_json PkgConfig::xxhash Threads::Threads)
