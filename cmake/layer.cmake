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

# ridge_unite(TARGET SOURCE...) compiles those of the sources that share a folder as one file, so that the heavy headers
# are read once. Private names must differ within such a folder.
function(ridge_unite target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${RIDGE_UNITY} UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME group)
    set_source_files_properties(${source} TARGET_DIRECTORY ${target} PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# ridge_embed(TARGET NAMESPACE [BASE FOLDER] FILE...) makes a library whose NAMESPACE::embedded_files() maps the files'
# names, or their paths from FOLDER, to their text.
function(ridge_embed target namespace)
  cmake_parse_arguments(given "" BASE "" ${ARGN})
  set(files ${given_UNPARSED_ARGUMENTS})
  set(script ${PROJECT_SOURCE_DIR}/cmake/embed_files.cmake)
  add_custom_command(OUTPUT ${target}.cpp
    COMMAND ${CMAKE_COMMAND} "-DFILES=${files}" -DBASE=${given_BASE} -DNAMESPACE=${namespace} -DOUTPUT=${target}.cpp
            -P ${script}
    DEPENDS ${files} ${script} VERBATIM)
  add_library(${target} STATIC ${target}.cpp)
endfunction()
