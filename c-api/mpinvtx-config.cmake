# find_package(mpinvtx) gives:
#   mpinvtx::mpinvtx      markers for C and C++
#   mpinvtx::nvToolsExt   the stand-in for libnvToolsExt
# and, where Fortran is enabled, two modules that are compiled with the project's own compiler:
#   mpinvtx::fortran      use mpinvtx
#   mpinvtx::nvtx         use nvtx

function(_mpinvtx_add_module target source)
  if(TARGET mpinvtx_${target})
    return()
  endif()
  set(modules "${CMAKE_BINARY_DIR}/mpinvtx_modules/${target}")
  add_library(mpinvtx_${target} STATIC EXCLUDE_FROM_ALL "${source}")
  set_target_properties(mpinvtx_${target} PROPERTIES Fortran_MODULE_DIRECTORY "${modules}" POSITION_INDEPENDENT_CODE ON)
  target_include_directories(mpinvtx_${target} INTERFACE "${modules}")
  target_link_libraries(mpinvtx_${target} INTERFACE mpinvtx::mpinvtx)
  add_library(mpinvtx::${target} ALIAS mpinvtx_${target})
endfunction()

get_filename_component(_mpinvtx_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)

if(NOT TARGET mpinvtx::mpinvtx)
  add_library(mpinvtx::mpinvtx SHARED IMPORTED)
  set_target_properties(mpinvtx::mpinvtx PROPERTIES
    IMPORTED_LOCATION "${_mpinvtx_prefix}/lib/libmpinvtx.so"
    # Kept even where the program calls no marker, as linking alone gives the MPI ranges.
    INTERFACE_LINK_OPTIONS "LINKER:--push-state,--no-as-needed,${_mpinvtx_prefix}/lib/libmpinvtx.so,--pop-state"
    # Hidden from Fortran, which must not find a module file of another compiler there.
    INTERFACE_INCLUDE_DIRECTORIES "$<$<NOT:$<COMPILE_LANGUAGE:Fortran>>:${_mpinvtx_prefix}/include>")

  add_library(mpinvtx::nvToolsExt SHARED IMPORTED)
  set_target_properties(mpinvtx::nvToolsExt PROPERTIES
    IMPORTED_LOCATION "${_mpinvtx_prefix}/lib/mpinvtx/nvtx/libnvToolsExt.so.1")
endif()

if(CMAKE_Fortran_COMPILER_LOADED)
  _mpinvtx_add_module(fortran "${_mpinvtx_prefix}/include/mpinvtx.f90")
  _mpinvtx_add_module(nvtx "${_mpinvtx_prefix}/lib/mpinvtx/nvtx/nvtx.f90")
endif()

unset(_mpinvtx_prefix)
