file(GLOB adapters CONFIGURE_DEPENDS engines/adapters/*.py engines/adapters/*.cpp engines/adapters/*.h)
ridge_embed(ridge_adapters ridge::adapters ${adapters})

file(GLOB harness CONFIGURE_DEPENDS *.cpp)
file(GLOB parts CONFIGURE_DEPENDS engines/*.cpp remote/*.cpp reports/*.cpp)
ridge_layer(bench ${harness} ${parts})
ridge_unite(ridge_bench ${parts})
target_link_libraries(ridge_bench
  PUBLIC ridge_models benchmark::benchmark
  PRIVATE ridge_adapters nlohmann_json::nlohmann_json PkgConfig::xxhash Threads::Threads)
