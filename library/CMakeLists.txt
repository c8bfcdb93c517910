# ridge::ridge: all the layers but tools/ as one shared library, whose public headers are those in ridge/.
set(layers ridge_bench ridge_models ridge_graphs ridge_kernels ridge_support)
set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)

# A header's text, with each of Ridge's headers that it includes put in its place, once. Only these three files are
# installed, so no program can come to rely on an inner one.
function(ridge_flatten source result)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  file(READ ${source} text)
  string(REPLACE "#pragma once\n" "" text "${text}")
  string(REGEX MATCHALL "#include \"(bench|graphs|kernels|models|support)/[^\"]+" includes "${text}")
  list(TRANSFORM includes REPLACE "#include \"" "")
  foreach(header IN LISTS includes)
    get_property(published DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS)
    set(inner "")
    if(NOT ${PROJECT_SOURCE_DIR}/${header} IN_LIST published)
      ridge_flatten(${PROJECT_SOURCE_DIR}/${header} inner)
    endif()
    string(REPLACE "#include \"${header}\"\n" "${inner}" text "${text}")
  endforeach()
  set(${result} "${text}" PARENT_SCOPE)
endfunction()

foreach(name IN ITEMS kernels.h networks.h benchmarks.h)
  ridge_flatten(${CMAKE_CURRENT_SOURCE_DIR}/ridge/${name} text)
  file(GENERATE OUTPUT ${headers}/ridge/${name} CONTENT "#pragma once\n${text}")
endforeach()

file(CONFIGURE OUTPUT none.cpp CONTENT "")
add_library(ridge_library SHARED ${CMAKE_CURRENT_BINARY_DIR}/none.cpp)
add_library(ridge::ridge ALIAS ridge_library)
set_target_properties(ridge_library PROPERTIES
  OUTPUT_NAME ridge EXPORT_NAME ridge SOVERSION ${PROJECT_VERSION} INSTALL_RPATH "$ORIGIN/ridge")
target_compile_features(ridge_library PUBLIC cxx_std_20)
target_include_directories(ridge_library SYSTEM INTERFACE
  $<BUILD_INTERFACE:${headers}> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
list(TRANSFORM layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
target_link_libraries(ridge_library PUBLIC fmt::fmt PRIVATE -Wl,--whole-archive ${archives} -Wl,--no-whole-archive ${layers})
target_link_options(ridge_library PRIVATE LINKER:-Bsymbolic-functions)
