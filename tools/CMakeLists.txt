file(GLOB page CONFIGURE_DEPENDS report/page/*)
ridge_embed(ridge_page ridge::page ${page} ${CHART_JS})
file(GLOB_RECURSE shipped CONFIGURE_DEPENDS compile/shipped/*)
ridge_embed(ridge_shipped ridge::compile ${shipped})

file(GLOB sources CONFIGURE_DEPENDS */*.cpp ridge/*/*.cpp)
list(FILTER sources EXCLUDE REGEX /main\\.cpp$)
ridge_layer(tools ${sources})
file(GLOB united CONFIGURE_DEPENDS compare/*.cpp compile/*.cpp dump/*.cpp profile/*.cpp report/*.cpp
  ridge/data/*.cpp ridge/recommend/*.cpp)
ridge_unite(ridge_tools ${united})
target_link_libraries(ridge_tools PUBLIC ridge_bench ridge_images PRIVATE ridge_page ridge_shipped nlohmann_json::nlohmann_json)

function(ridge_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ridge_tools)
endfunction()

ridge_program(ridge ridge/main.cpp)
ridge_program(ridge-kernels ridge_kernels/main.cpp)
ridge_program(ridge-networks ridge_networks/main.cpp)
ridge_program(ml_benchmark ml_benchmark/main.cpp)
