! Built with each of the compiler's ways to spell external names.
program spellings
  implicit none
  include 'mpif.h'
  integer :: error, i, total
  call MPI_Init(error)
  do i = 1, 100
    call MPI_Allreduce(i, total, 1, MPI_INTEGER, MPI_MAX, MPI_COMM_WORLD, error)
    if (total /= i) error stop 'wrong maximum'
  end do
  call MPI_Finalize(error)
end program
