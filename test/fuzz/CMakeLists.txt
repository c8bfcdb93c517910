# One libFuzzer program, and a link to it for each target.
add_executable(ridge-fuzz targets.cpp)
target_link_libraries(ridge-fuzz PRIVATE ridge_models)
target_link_options(ridge-fuzz PRIVATE -fsanitize=fuzzer)
foreach(target caffe caffe2 darknet descriptors gguf huggingface ncnn nnef npy onnx program_cache tensorflow tflite)
  add_custom_command(TARGET ridge-fuzz POST_BUILD
    COMMAND ${CMAKE_COMMAND} -E create_symlink ridge-fuzz $<TARGET_FILE_DIR:ridge-fuzz>/fuzz-${target})
endforeach()
