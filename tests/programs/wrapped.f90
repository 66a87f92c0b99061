! Reaches MPI only through a module that the default list of wrappers names.
module m_xmpi
  use mpi
  implicit none
contains
  subroutine xmpi_sum(values)
    real(8), intent(inout) :: values(:)
    integer :: error
    call xmpi_sum_block(values, size(values), error)
    if (error /= 0) stop 1
  end subroutine

  ! The size of this frame changes from call to call.
  subroutine xmpi_sum_block(values, n, error)
    integer, intent(in) :: n
    real(8), intent(inout) :: values(n)
    integer, intent(out) :: error
    real(8) :: sums(n)
    call MPI_Allreduce(values, sums, n, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    values = sums
  end subroutine
end module

module physics
  use m_xmpi
  implicit none
  real(8) :: field(300) = 1
contains
  subroutine density(n)
    integer, intent(in) :: n
    call xmpi_sum(field(:n))
    field(1) = 1
  end subroutine

  subroutine forces(n)
    integer, intent(in) :: n
    call xmpi_sum(field(:n + 1))
    field(2) = 2
  end subroutine
end module

program wrapped
  use physics
  integer :: error, step
  call MPI_Init(error)
  do step = 1, 200
    call density(step)
    if (mod(step, 4) == 0) call forces(step)
  end do
  call MPI_Finalize(error)
end program
