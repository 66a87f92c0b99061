! Ranges around MPI calls, with the step as their number, and a counter.
program steps
  use mpi_f08
  use mpinvtx
  implicit none
  integer :: i
  double precision :: residual

  call MPI_Init()
  call mpinvtx_push("scf")
  do i = 1, 3
    call mpinvtx_push("step", number=i)
    residual = 1d0 / i
    call MPI_Allreduce(MPI_IN_PLACE, residual, 1, MPI_DOUBLE_PRECISION, MPI_MAX, MPI_COMM_WORLD)
    call mpinvtx_counter("residual", residual)
    call mpinvtx_pop()
  end do
  call mpinvtx_mark("converged")
  call mpinvtx_pop()
  call MPI_Finalize()
end program
