! Stands in for the nvtx.f90 that Fortran codes carry. Compile it with your program, and link with -lmpinvtx.
! With -cpp -DMPINVTX_DISABLE its procedures are empty, and need no library.
module nvtx
  use, intrinsic :: iso_c_binding, only: c_char, c_int32_t, c_int64_t, c_size_t
  implicit none
  private
  public :: nvtxStartRange, nvtxEndRange

  ! Fortran ignores case and the preprocessor does not, so this file is right with and without one.
  integer, parameter :: mpinvtx_disable = 0
  logical, parameter :: enabled = MPINVTX_DISABLE == 0

  integer(c_int32_t), parameter :: no_colour = -1
  integer(c_int64_t), parameter :: no_number = ibset(0_c_int64_t, 63)
  integer(c_int32_t), parameter :: colours(0:6) = [integer(c_int32_t) :: &
    int(z'44AA99'), int(z'332288'), int(z'DDCC77'), int(z'AA4499'), int(z'88CCEE'), int(z'CC6677'), int(z'117733')]

  interface
    subroutine c_push(text, length, colour, number) bind(c, name="mpinvtx_push_ex")
      import
      character(kind=c_char), intent(in) :: text(*)
      integer(c_size_t), value :: length
      integer(c_int32_t), value :: colour
      integer(c_int64_t), value :: number
    end subroutine

    subroutine c_pop() bind(c, name="mpinvtx_pop")
    end subroutine
  end interface

contains

  ! The id picks a colour.
  recursive subroutine nvtxStartRange(name, id)
    character(*), intent(in) :: name
    integer, intent(in), optional :: id
    integer(c_int32_t) :: colour
    colour = no_colour
    if (present(id)) colour = colours(modulo(id, size(colours)))
    if (enabled) call c_push(name, len(name, c_size_t), colour, no_number)
  end subroutine

  recursive subroutine nvtxEndRange()
    if (enabled) call c_pop()
  end subroutine

end module
