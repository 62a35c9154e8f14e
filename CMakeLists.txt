cmake_minimum_required(VERSION 3.20)
project(tarn VERSION 0.1.0 LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
# Reading glib.h would be a third of the cost of compiling, so it is precompiled, unless that would
# defeat a compiler cache. A file with options of its own reads it the slow way.
if(CMAKE_C_COMPILER_LAUNCHER)
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
endif()
set(CMAKE_PCH_WARN_INVALID OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo)
endif()
# Stack traces and profiles need only the line tables, which are much quicker to build and link.
set(CMAKE_C_FLAGS_RELWITHDEBINFO "-O2 -g1")

option(TARN_WERROR "Fail on the compiler's warnings" ON)
option(TARN_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(TARN_RACES "Build with ThreadSanitizer" OFF)
option(TARN_FUZZ "Instrument for libFuzzer, which needs clang and TARN_SANITIZE" OFF)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
pkg_check_modules(DEPS REQUIRED IMPORTED_TARGET glib-2.0 yaml-0.1 sqlite3 libpq libmariadb
  libxxhash libzstd libzip zlib libssl libcrypto libcurl>=7.66.0 libmicrohttpd)
find_path(DUCKDB_INCLUDE_DIR duckdb.h HINTS ${DUCKDB_ROOT} PATH_SUFFIXES include REQUIRED)
find_library(DUCKDB_LIBRARY duckdb HINTS ${DUCKDB_ROOT} PATH_SUFFIXES lib REQUIRED)
# It is not linked, but loaded from there when it is needed.
get_filename_component(DUCKDB_FOLDER ${DUCKDB_LIBRARY} DIRECTORY)
set(CMAKE_BUILD_RPATH ${DUCKDB_FOLDER})

add_compile_options(-Wall -Wextra -Wshadow -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes)
if(CMAKE_C_COMPILER_ID STREQUAL Clang AND CMAKE_C_COMPILER_VERSION VERSION_LESS 15)
  # It takes a variable that is there for its cleanup for an unused one.
  add_compile_options(-Wno-unused-variable)
endif()
if(TARN_WERROR)
  add_compile_options(-Werror)
endif()
if(TARN_SANITIZE)
  set(SANITIZERS -fsanitize=address,undefined -fno-sanitize-recover=all)
  add_compile_options(${SANITIZERS} -O1 -fno-omit-frame-pointer)
  add_link_options(${SANITIZERS})
  if(CMAKE_C_COMPILER_ID STREQUAL GNU)
    # As shared libraries, only one of the two obeys log_path, which the tests rely on.
    add_link_options(-static-libasan -static-libubsan)
  endif()
endif()
if(TARN_RACES)
  add_compile_options(-fsanitize=thread -O1)
  add_link_options(-fsanitize=thread)
endif()
if(TARN_SANITIZE OR TARN_RACES)
  # The sanitizers look for DuckDB's C++ runtime as they start. Their dlopen() heeds only an RPATH.
  add_link_options(LINKER:--push-state,--no-as-needed,-lstdc++,--pop-state,--disable-new-dtags)
endif()
if(TARN_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()
add_compile_definitions(_GNU_SOURCE TARN_VERSION="${PROJECT_VERSION}")

file(GLOB_RECURSE LIBRARY_SOURCES CONFIGURE_DEPENDS src/*.c)
list(FILTER LIBRARY_SOURCES EXCLUDE REGEX "/src/cli/")
file(GLOB_RECURSE CONSOLE_SOURCES CONFIGURE_DEPENDS console/src/*)
set(CONSOLE_FILES ${PROJECT_BINARY_DIR}/console_files.c)
add_custom_command(OUTPUT ${CONSOLE_FILES} COMMENT "Bundling the console" VERBATIM
  COMMAND ${PROJECT_SOURCE_DIR}/scripts/console.sh ${CONSOLE_FILES}
  DEPENDS ${CONSOLE_SOURCES} scripts/console.sh console/index.html console/icon.svg
          console/package-lock.json console/tsconfig.json)
list(APPEND LIBRARY_SOURCES ${CONSOLE_FILES})
add_library(libtarn STATIC ${LIBRARY_SOURCES})
set_target_properties(libtarn PROPERTIES OUTPUT_NAME tarn)
target_include_directories(libtarn PUBLIC src include)
target_include_directories(libtarn SYSTEM PRIVATE ${DUCKDB_INCLUDE_DIR})
target_precompile_headers(libtarn PRIVATE <glib.h>)
target_link_libraries(libtarn PUBLIC PkgConfig::DEPS ${CMAKE_DL_LIBS} Threads::Threads m)

if(TARN_RACES)
  include(tests/races/glib.cmake)
endif()

file(GLOB_RECURSE COMMAND_SOURCES CONFIGURE_DEPENDS src/cli/*.c)
add_executable(tarn ${COMMAND_SOURCES})
target_precompile_headers(tarn PRIVATE <glib.h>)
target_link_libraries(tarn PRIVATE libtarn)

# The objects of the static library serve again. The soname changes only if tarn.h breaks a program.
set(EXPORTS ${PROJECT_SOURCE_DIR}/packaging/exports.map)
add_library(shared SHARED $<TARGET_OBJECTS:libtarn>)
set_target_properties(shared PROPERTIES
  OUTPUT_NAME tarn VERSION ${PROJECT_VERSION} SOVERSION 0 LINK_DEPENDS ${EXPORTS})
# Threads of its dependencies may outlive a dlclose().
target_link_options(shared PRIVATE LINKER:--version-script=${EXPORTS} LINKER:-z,nodelete)
target_link_libraries(shared PRIVATE libtarn)

include(packaging/install.cmake)

pkg_check_modules(CMOCKA QUIET IMPORTED_TARGET cmocka)
if(CMOCKA_FOUND)
  enable_testing()
  add_subdirectory(tests)
endif()
