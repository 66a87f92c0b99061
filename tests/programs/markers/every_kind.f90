! The events of every_kind.c, from Fortran.
program every_kind
  use mpinvtx
  use omp_lib
  implicit none
  type(mpinvtx_name) :: hot
  integer(mpinvtx_id) :: first, second
  character(len=2000) :: padded

  hot = mpinvtx_register("hot  ", colour=int(z'112233'))
  padded = "outer"
  call mpinvtx_push(padded)
  call mpinvtx_push("sized", -7, int(z'ff0000'))
  call mpinvtx_push(hot, 3_8)
  call mpinvtx_pop()
  call mpinvtx_pop()
  call mpinvtx_pop()

  first = mpinvtx_start("first")
  second = mpinvtx_start("second", number=2)
  call mpinvtx_end(first)
  !$omp parallel num_threads(2)
  if (omp_get_thread_num() == 1) then
    call mpinvtx_name_thread("worker ")
    call mpinvtx_push("on worker")
    call mpinvtx_pop()
    call mpinvtx_end(second)
  end if
  !$omp end parallel
  call mpinvtx_end(mpinvtx_start(hot, 4))

  call mpinvtx_mark("plain mark")
  call mpinvtx_mark("numbered mark", 5)
  call mpinvtx_mark(hot)
  call mpinvtx_counter("residual", 0.5d0)
  call mpinvtx_counter("residual", 0.25)
  call mpinvtx_counter(hot, 8)

  call mpinvtx_push("around the pause")
  call mpinvtx_pause()
  call mpinvtx_push("paused")
  call mpinvtx_resume()
  call mpinvtx_pop()
  call mpinvtx_pop()
end program
