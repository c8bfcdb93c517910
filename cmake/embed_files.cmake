# Writes OUTPUT, a C++ source with the text of each of FILES. See ridge_embed.
set(rows "")
foreach(file IN LISTS FILES)
  file(READ ${file} text)
  if(BASE)
    cmake_path(RELATIVE_PATH file BASE_DIRECTORY ${BASE} OUTPUT_VARIABLE name)
  else()
    cmake_path(GET file FILENAME name)
  endif()
  string(APPEND rows "      {\"${name}\", R\"embedded(${text})embedded\"},\n")
endforeach()
file(WRITE ${OUTPUT} "#include <map>
#include <string_view>

namespace ${NAMESPACE} {

const std::map<std::string_view, std::string_view>& embedded_files() {
  static const std::map<std::string_view, std::string_view> files = {
${rows}  };
  return files;
}

}
")
