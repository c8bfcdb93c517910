file(GLOB page CONFIGURE_DEPENDS report/page/*)
ridge_embed(ridge_page ridge::page ${page} ${CHART_JS})
file(GLOB_RECURSE shipped CONFIGURE_DEPENDS compile/shipped/*)
ridge_embed(ridge_shipped ridge::compile ${shipped})
file(GLOB scripts CONFIGURE_DEPENDS bundle/scripts/*)
ridge_embed(ridge_bundle_scripts ridge::bundle_scripts ${scripts})

file(GLOB sources CONFIGURE_DEPENDS */*.cpp ridge/*/*.cpp)
list(FILTER sources EXCLUDE REGEX /main\\.cpp$)
ridge_layer(tools ${sources})
file(GLOB united CONFIGURE_DEPENDS bundle/*.cpp compare/*.cpp compile/*.cpp dump/*.cpp profile/*.cpp report/*.cpp
  ridge/data/*.cpp ridge/recommend/*.cpp survey/*.cpp)
ridge_unite(ridge_tools ${united})
target_link_libraries(ridge_tools PUBLIC ridge_bench ridge_images
  PRIVATE ridge_bundle_scripts ridge_page ridge_shipped nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})

function(ridge_program name source)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE ridge_tools)
endfunction()

ridge_program(ridge ridge/main.cpp)
ridge_program(ridge-kernels ridge_kernels/main.cpp)
ridge_program(ridge-networks ridge_networks/main.cpp)
ridge_program(ml_benchmark ml_benchmark/main.cpp)
