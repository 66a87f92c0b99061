! Four threads pass their own names, through both modules, densely enough to be batched.
program openmp
  use mpinvtx
  use nvtx
  implicit none
  integer :: i
  character(len=40) :: name

  !$omp parallel do num_threads(4) private(name)
  do i = 0, 7999
    name = "item "//achar(iachar("0") + mod(i, 8))
    call mpinvtx_push(name, i)
    call nvtxStartRange(repeat("x", 300), -i)
    call nvtxEndRange
    call mpinvtx_pop()
  end do
end program
