# The examples, and a user of each target that they leave out.
cmake_minimum_required(VERSION 3.16)
project(users C CXX Fortran)
add_link_options(LINKER:--as-needed)
add_subdirectory(../../../examples/markers examples)

find_package(MPI REQUIRED)
find_package(mpinvtx REQUIRED)

add_executable(no_markers ../sums.c)
target_link_libraries(no_markers mpinvtx::mpinvtx MPI::MPI_C)

add_executable(nvtx_module openmp.f90)
target_link_libraries(nvtx_module mpinvtx::fortran mpinvtx::nvtx)

add_executable(nvtx_library bound_nvtx.f90)
target_link_libraries(nvtx_library mpinvtx::nvToolsExt MPI::MPI_Fortran)
