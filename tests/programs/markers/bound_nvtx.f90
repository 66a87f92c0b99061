! Binds NVTX's C names itself and passes every name in one buffer, as ABINIT does.
program bound_nvtx
  use, intrinsic :: iso_c_binding
  use mpi_f08
  implicit none
  type, bind(c) :: attributes
    integer(c_int16_t) :: version = 1, size = 48
    integer(c_int) :: category = 0, colour_type = 1, colour = int(z'00ff8000'), payload_type = 0, reserved = -1
    integer(c_int64_t) :: payload = -1
    integer(c_int) :: message_type = 1
    type(c_ptr) :: message
  end type
  interface
    subroutine push_plain(text) bind(c, name="nvtxRangePushA")
      import
      character(kind=c_char) :: text(*)
    end subroutine
    subroutine push_coloured(event) bind(c, name="nvtxRangePushEx")
      import
      type(attributes) :: event
    end subroutine
    subroutine pop() bind(c, name="nvtxRangePop")
    end subroutine
    subroutine start_profiler() bind(c, name="cudaProfilerStart")
    end subroutine
    subroutine stop_profiler() bind(c, name="cudaProfilerStop")
    end subroutine
  end interface
  character(kind=c_char, len=256), target :: buffer
  type(attributes) :: event

  call MPI_Init()
  call stop_profiler()
  call MPI_Barrier(MPI_COMM_WORLD)
  call start_profiler()
  buffer = "SCF"//c_null_char
  call push_plain(buffer)
  buffer = "FOURWF"//c_null_char
  event%message = c_loc(buffer)
  call push_coloured(event)
  call MPI_Barrier(MPI_COMM_WORLD)
  call pop()
  call pop()
  call MPI_Finalize()
end program
