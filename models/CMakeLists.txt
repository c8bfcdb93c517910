ridge_layer(models
  image.cpp input_sizes.cpp model.cpp synthetic.cpp
  formats/format.cpp formats/scope.cpp
  formats/ncnn/layers.cpp formats/ncnn/param.cpp formats/ncnn/reader.cpp formats/ncnn/weights.cpp
  formats/onnx/arithmetic.cpp formats/onnx/literals.cpp formats/onnx/movement.cpp formats/onnx/node.cpp
  formats/onnx/protobuf.cpp formats/onnx/reader.cpp
  zoo/alexnet.cpp zoo/googlenet.cpp zoo/layer.cpp zoo/mobilenet.cpp zoo/resnet.cpp zoo/shufflenet.cpp
  zoo/squeezenet.cpp zoo/vgg.cpp zoo/zoo.cpp)

add_library(ridge_onnx_schema INTERFACE)
target_link_libraries(ridge_onnx_schema INTERFACE ridge::onnx protobuf::libprotobuf)
target_compile_definitions(ridge_onnx_schema INTERFACE ONNX_ML=1 ONNX_NAMESPACE=onnx)

target_link_libraries(ridge_models PUBLIC ridge_graphs PRIVATE ridge_onnx_schema PkgConfig::stb)
