! The loops of markers.c, in Fortran.
subroutine literal(calls) bind(c)
  use, intrinsic :: iso_c_binding, only: c_int
  use mpinvtx
  implicit none
  integer(c_int), value :: calls
  integer :: i
  do i = 1, calls
    call mpinvtx_push("halo exchange")
    call mpinvtx_pop()
  end do
end subroutine

subroutine registered(calls) bind(c)
  use, intrinsic :: iso_c_binding, only: c_int
  use mpinvtx
  implicit none
  integer(c_int), value :: calls
  type(mpinvtx_name) :: name
  integer :: i
  name = mpinvtx_register("halo exchange")
  do i = 1, calls
    call mpinvtx_push(name)
    call mpinvtx_pop()
  end do
end subroutine
