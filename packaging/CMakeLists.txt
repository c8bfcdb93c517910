# What cmake --install puts in place, and the packages that CPack makes of it. Pages, adapters and OpenCL sources are
# inside the programs, so only the private libraries have to be found, and that is by a relative path.
include(CMakePackageConfigHelpers)

if(RIDGE_ONEDNN_ROOT)
  install(CODE [[message(FATAL_ERROR "A build with RIDGE_ONEDNN_ROOT needs that folder's libraries, so it cannot be installed")]])
endif()

set(programs ridge ridge-kernels ridge-networks ml_benchmark)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(${programs} PROPERTIES INSTALL_RPATH "$ORIGIN/${to_libraries}/ridge")
install(TARGETS ${programs})
foreach(build IN ITEMS baseline avx2 avx512)
  if(TARGET ridge_eigen_${build})
    install(TARGETS ridge_eigen_${build} DESTINATION ${CMAKE_INSTALL_LIBDIR}/ridge)
  endif()
endforeach()

set(config ${CMAKE_INSTALL_LIBDIR}/cmake/ridge)
write_basic_package_version_file(ridge-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(TARGETS ridge_library EXPORT ridge-targets)
install(EXPORT ridge-targets NAMESPACE ridge:: DESTINATION ${config})
install(FILES ../library/ridge-config.cmake ${CMAKE_CURRENT_BINARY_DIR}/ridge-config-version.cmake DESTINATION ${config})
install(DIRECTORY ${PROJECT_BINARY_DIR}/library/include/ TYPE INCLUDE)

install(FILES ../README.md ../CHANGELOG.md ../LICENSE TYPE DOC)
install(DIRECTORY ../docs ../examples TYPE DOC)
foreach(program IN LISTS programs)
  install(FILES completion.bash DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions RENAME ${program})
endforeach()
install(FILES completion.zsh DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions RENAME _ridge)

find_program(HELP2MAN help2man)
if(HELP2MAN)
  add_custom_command(OUTPUT man1/ridge.1
    COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/make_manuals man1 ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ${CMAKE_CROSSCOMPILING_EMULATOR}
    DEPENDS ${programs} make_manuals VERBATIM)
  add_custom_target(ridge_manuals ALL DEPENDS man1/ridge.1)
  install(DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/man1 TYPE MAN)
else()
  add_custom_target(ridge_manuals)
  message(NOTICE "Building without help2man: no manual pages")
endif()

set(CPACK_GENERATOR DEB TGZ)
set(CPACK_PACKAGE_CONTACT "The Ridge project")
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_FILE_NAME ridge-${PROJECT_VERSION}-${CMAKE_SYSTEM_PROCESSOR})
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "openssh-client, python3-venv, xz-utils")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "g++, libfmt-dev, pocl-opencl-icd")
if(CMAKE_CROSSCOMPILING)
  set(CPACK_GENERATOR TGZ) # dpkg cannot tell which packages a sysroot's libraries came from
endif()
include(CPack)
