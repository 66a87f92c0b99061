! plugin.c's interface in Fortran, so that the bindings too are loaded late.
integer(c_int) function work() bind(c)
  use iso_c_binding
  use mpi_f08
  integer :: i
  call MPI_Init()
  do i = 1, 100
    call MPI_Allreduce(1, work, 1, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD)
  end do
end function

integer(c_int) function stop_mpi() bind(c, name='stop')
  use iso_c_binding
  use mpi_f08
  call MPI_Finalize(stop_mpi)
end function
