! A program that brings profiling wrappers of its own, as codes with built-in timers do.
module tally
  integer :: wrapped = 0
end module

subroutine MPI_Barrier(comm, error)
  use tally
  integer :: comm, error
  wrapped = wrapped + 1
  call PMPI_Barrier(comm, error)
end subroutine

subroutine MPI_Barrier_f08(comm, error)
  use tally
  use mpi_f08, only: MPI_Comm, PMPI_Barrier
  type(MPI_Comm), intent(in) :: comm
  integer, optional, intent(out) :: error
  wrapped = wrapped + 1
  call PMPI_Barrier(comm, error)
end subroutine

subroutine old_style
  include 'mpif.h'
  integer :: error
  call MPI_Barrier(MPI_COMM_WORLD, error)
end subroutine

program own_wrappers
  use mpi_f08
  use tally
  call MPI_Init()
  call old_style
  call MPI_Barrier(MPI_COMM_WORLD)
  call MPI_Barrier(MPI_COMM_WORLD)
  print '(i0)', wrapped
  call MPI_Finalize()
end program
