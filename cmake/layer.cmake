# ridge_layer(NAME SOURCE...) makes the library ridge_NAME from the current folder.
#
# Its include path holds a link to this folder alone, so a layer can include only itself and the layers that it links.
function(ridge_layer name)
  set(root ${PROJECT_BINARY_DIR}/include/${name})
  file(MAKE_DIRECTORY ${root})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${root}/${name} SYMBOLIC)
  add_library(ridge_${name} STATIC ${ARGN})
  target_include_directories(ridge_${name} PUBLIC ${root})
endfunction()
