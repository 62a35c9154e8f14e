# Gives the target tarn::tarn.
if(NOT TARGET tarn::tarn)
  get_filename_component(_tarn_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." REALPATH)
  add_library(tarn::tarn SHARED IMPORTED)
  set_target_properties(tarn::tarn PROPERTIES
    IMPORTED_LOCATION "${_tarn_prefix}/lib/libtarn.so"
    INTERFACE_INCLUDE_DIRECTORIES "${_tarn_prefix}/include")
  unset(_tarn_prefix)
endif()
