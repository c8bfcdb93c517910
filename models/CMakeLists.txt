# Each format, and the zoo, is all the sources in its folder.
file(GLOB sources CONFIGURE_DEPENDS *.cpp core/*.cpp data/*.cpp)
file(GLOB_RECURSE formats CONFIGURE_DEPENDS formats/*.cpp language/*.cpp locations/*.cpp zoo/*.cpp)
file(GLOB images CONFIGURE_DEPENDS data/image*.cpp)
list(REMOVE_ITEM sources ${images})
ridge_layer(models ${sources} $<TARGET_OBJECTS:ridge_formats>)

# Readers and writers spend their time in the libraries that they call, so they are built small. Code counts
# in every worker's resident memory.
add_library(ridge_formats OBJECT ${formats})
target_include_directories(ridge_formats PRIVATE ${PROJECT_BINARY_DIR}/include/models)
target_compile_options(ridge_formats PRIVATE -Os)
ridge_unite(ridge_formats ${formats})

# No package ships the schemas of Caffe, Caffe2, TensorFlow or TFLite, so each folder declares the fields that it reads.
# formats/NAME/schema.proto is included as "formats/NAME/schema.pb.h", and schema.fbs as "formats/NAME/schema_generated.h".
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(GLOB_RECURSE schemas CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto *.fbs)
file(CONFIGURE OUTPUT ${generated}/none.cpp CONTENT "")
add_library(ridge_schemas STATIC ${generated}/none.cpp)
foreach(schema IN LISTS schemas)
  cmake_path(REMOVE_EXTENSION schema OUTPUT_VARIABLE stem)
  cmake_path(GET schema PARENT_PATH folder)
  if(schema MATCHES "proto$")
    set(outputs ${generated}/${stem}.pb.cc ${generated}/${stem}.pb.h)
    set(command protobuf::protoc --cpp_out=${generated} ${schema})
  else()
    set(outputs ${generated}/${stem}_generated.h)
    set(command ${FLATC} --cpp --scoped-enums -o ${generated}/${folder} ${schema})
  endif()
  add_custom_command(OUTPUT ${outputs} COMMAND ${command} DEPENDS ${schema}
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR} VERBATIM)
  target_sources(ridge_schemas PRIVATE ${outputs})
endforeach()
target_include_directories(ridge_schemas SYSTEM PUBLIC ${generated})
target_compile_options(ridge_schemas PRIVATE -O1 -w)
target_compile_definitions(ridge_schemas PUBLIC ONNX_ML=1 ONNX_NAMESPACE=onnx)
target_link_libraries(ridge_schemas PUBLIC ridge::onnx protobuf::libprotobuf)

set(libraries ridge_schemas nlohmann_json::nlohmann_json PkgConfig::crypto PkgConfig::curl)
target_link_libraries(ridge_formats PRIVATE ridge_graphs ${libraries})
target_link_libraries(ridge_models PUBLIC ridge_graphs PRIVATE ${libraries})

# GraphicsMagick loads some thirty libraries. Only a program that decodes images links them, so they are in no benchmark
# worker's memory, in no remote bundle and not in libridge.
add_library(ridge_images STATIC ${images})
target_link_libraries(ridge_images PUBLIC ridge_models PRIVATE ridge::magick)
target_link_options(ridge_images INTERFACE LINKER:--as-needed)
