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
set_tests_properties(test_upkeep_races test_reshape_faults PROPERTIES LABELS long)
foreach(name test_sql test_sql_functions)
  target_include_directories(${name} SYSTEM PRIVATE ${DUCKDB_INCLUDE_DIR})
endforeach()

# Preloaded into the command by tests/support/gate.py. The command brings the sanitizers.
add_library(gate MODULE EXCLUDE_FROM_ALL gate/gate.c)
target_compile_options(gate PRIVATE -fno-sanitize=all -U_FORTIFY_SOURCE)
set_target_properties(gate PROPERTIES LINK_OPTIONS "")
target_link_libraries(gate PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
add_dependencies(unit_tests gate)

# Shows that a test can fail: with `edit` made to `source`, that `case` of `program` must print `fault`.
function(add_mutant name source edit program case fault)
  add_custom_command(OUTPUT ${name}.c DEPENDS ${PROJECT_SOURCE_DIR}/${source} VERBATIM
    COMMAND sed "${edit}" ${PROJECT_SOURCE_DIR}/${source} > ${name}.c)
  add_executable(${name} EXCLUDE_FROM_ALL unit/${program}.c ${name}.c)
  target_link_libraries(${name} PRIVATE support)
  add_dependencies(unit_tests ${name})
  add_test(NAME ${name} COMMAND ${name} ${case})
  set_tests_properties(${name} PROPERTIES
    PASS_REGULAR_EXPRESSION "${fault}" ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
endfunction()

add_mutant(a_missing_fence_is_caught src/lake/write/txn.c "s/TRY(check_fence(/if (false) &/"
  test_lake_races a_run_overtaken_by_its_own_sync_repeats_no_row
  "the lake has 5 rows and the model 3")
add_mutant(an_ignored_count_of_clean_ups_is_caught src/lake/write/prepared.c
  "s/p->was_cleaned = table_clean_ups/p->was_cleaned = false \\&\\& table_clean_ups/"
  test_upkeep_races a_flush_names_no_file_that_a_clean_up_has_removed "parquet is missing")
