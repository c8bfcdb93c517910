# ridge::ridge: all the layers but tools/ as one shared library, whose public headers are those in ridge/.
set(layers ridge_bench ridge_models ridge_graphs ridge_kernels ridge_support)
set(headers ${CMAKE_CURRENT_BINARY_DIR}/include)

# What a header includes is copied under ridge/detail, where it cannot meet a user's own support/ or models/.
function(ridge_publish source name)
  get_property(published DIRECTORY PROPERTY CMAKE_CONFIGURE_DEPENDS)
  if(source IN_LIST published)
    return()
  endif()
  file(READ ${source} text)
  string(REGEX MATCHALL "#include \"(bench|graphs|kernels|models|support)/[^\"]+" includes "${text}")
  string(REGEX REPLACE "#include \"(bench|graphs|kernels|models|support)/" "#include \"ridge/detail/\\1/" text "${text}")
  file(GENERATE OUTPUT ${headers}/ridge/${name} CONTENT "${text}")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${source})
  list(TRANSFORM includes REPLACE "#include \"" "")
  foreach(header IN LISTS includes)
    ridge_publish(${PROJECT_SOURCE_DIR}/${header} detail/${header})
  endforeach()
endfunction()

foreach(name IN ITEMS benchmarks.h kernels.h networks.h)
  ridge_publish(${CMAKE_CURRENT_SOURCE_DIR}/ridge/${name} ${name})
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
