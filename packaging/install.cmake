# What `make install` puts under its prefix. No file names the prefix, so the tree may be moved.

# A DuckDB that the linker does not find by itself is installed too, where only Tarn looks.
if(NOT DUCKDB_FOLDER IN_LIST CMAKE_C_IMPLICIT_LINK_DIRECTORIES
   AND NOT DUCKDB_FOLDER STREQUAL /usr/local/lib)
  file(GLOB DUCKDB_FILES ${DUCKDB_FOLDER}/libduckdb.so*)
  install(FILES ${DUCKDB_FILES} DESTINATION lib/tarn)
  set_target_properties(tarn PROPERTIES INSTALL_RPATH $ORIGIN/../lib/tarn)
  set_target_properties(shared PROPERTIES INSTALL_RPATH $ORIGIN/tarn)
endif()

install(TARGETS tarn shared RUNTIME DESTINATION bin LIBRARY DESTINATION lib)
install(FILES include/tarn.h DESTINATION include)
install(FILES LICENSE NOTICE.md README.md DESTINATION share/doc/tarn)
install(DIRECTORY docs DESTINATION share/doc/tarn)

set(MADE ${PROJECT_BINARY_DIR}/packaging)
configure_file(packaging/tarn.pc.in ${MADE}/tarn.pc @ONLY)
install(FILES ${MADE}/tarn.pc DESTINATION lib/pkgconfig)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(${MADE}/tarn-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES packaging/tarn-config.cmake ${MADE}/tarn-config-version.cmake
  DESTINATION lib/cmake/tarn)

add_custom_target(manuals ALL)
function(install_manual format name destination)
  add_custom_command(OUTPUT ${MADE}/${format} DEPENDS tarn VERBATIM
    COMMAND tarn print-manual ${format} > ${MADE}/${format})
  target_sources(manuals PRIVATE ${MADE}/${format})
  install(FILES ${MADE}/${format} RENAME ${name} DESTINATION share/${destination})
endfunction()
install_manual(man tarn.1 man/man1)
install_manual(bash tarn bash-completion/completions)
install_manual(zsh _tarn zsh/site-functions)
install_manual(fish tarn.fish fish/vendor_completions.d)
