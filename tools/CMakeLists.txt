file(GLOB page CONFIGURE_DEPENDS report/page/*)
ridge_embed(ridge_page ridge::page ${page} ${CHART_JS})

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX /main\\.cpp$)
ridge_layer(tools ${sources})
file(GLOB united CONFIGURE_DEPENDS compare/*.cpp dump/*.cpp profile/*.cpp report/*.cpp)
ridge_unite(ridge_tools ${united})
target_link_libraries(ridge_tools PUBLIC ridge_bench PRIVATE ridge_page nlohmann_json::nlohmann_json)

function(ridge_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ridge_tools)
endfunction()

ridge_program(ridge ridge/main.cpp)
ridge_program(ridge-kernels ridge_kernels.cpp)
ridge_program(ridge-networks ridge_networks.cpp)
ridge_program(ml_benchmark ml_benchmark/main.cpp)
