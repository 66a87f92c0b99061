cmake_minimum_required(VERSION 3.16)
project(steps C CXX Fortran)

find_package(MPI REQUIRED)
find_package(mpinvtx 0.1 REQUIRED)

add_executable(steps_c steps.c)
target_link_libraries(steps_c mpinvtx::mpinvtx MPI::MPI_C)

add_executable(steps_cpp steps.cpp)
target_link_libraries(steps_cpp mpinvtx::mpinvtx MPI::MPI_CXX)

add_executable(steps_f90 steps.f90)
target_link_libraries(steps_f90 mpinvtx::fortran MPI::MPI_Fortran)
