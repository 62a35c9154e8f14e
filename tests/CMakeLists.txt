file(GLOB SUPPORT_SOURCES CONFIGURE_DEPENDS support/*.c)
add_library(support STATIC EXCLUDE_FROM_ALL ${SUPPORT_SOURCES})
target_include_directories(support PUBLIC .)
target_link_libraries(support PUBLIC libtarn PkgConfig::CMOCKA)

# GLib's own allocator would hide leaks, and its warnings mean that it was misused.
set(UNIT_ENVIRONMENT G_SLICE=always-malloc G_DEBUG=fatal-warnings UBSAN_OPTIONS=print_stacktrace=1)

add_custom_target(unit_tests)
add_subdirectory(fuzz)
file(GLOB UNIT_SOURCES CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${UNIT_SOURCES})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name} PRIVATE support)
  add_test(NAME ${name} COMMAND ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 ENVIRONMENT "${UNIT_ENVIRONMENT}")
  add_dependencies(unit_tests ${name})
endforeach()
