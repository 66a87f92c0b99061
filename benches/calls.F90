! calls.c in Fortran, through mpif.h (-DBINDING=1), use mpi (2) or use mpi_f08 (3).
#include "../tests/programs/binding.h"

program calls_from_fortran
  use omp_lib
#if BINDING == 2
  use mpi
#elif BINDING == 3
  use mpi_f08
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
  character(32) :: name, word
  integer :: error, calls, threads, provided, rank, i
  HANDLE(MPI_Comm), allocatable :: comms(:)
  double precision :: start

  call get_command_argument(1, name)
  call get_command_argument(3, word)
  read (word, *) threads
  call get_command_argument(2, word)
  read (word, *) calls
  calls = calls / threads
  call MPI_Init_thread(merge(MPI_THREAD_MULTIPLE, MPI_THREAD_SINGLE, threads > 1), provided, error)
  call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
  allocate (comms(threads))
  do i = 1, threads
    call MPI_Comm_dup(MPI_COMM_WORLD, comms(i), error)
  end do

  start = MPI_Wtime()
  !$omp parallel num_threads(threads)
  call make_calls(comms(omp_get_thread_num() + 1))
  !$omp end parallel
  if (rank == 0) print '(a, f0.3)', 'ns_per_call ', (MPI_Wtime() - start) * 1d9 / calls
  call MPI_Finalize(error)

contains

  subroutine make_calls(comm)
    HANDLE(MPI_Comm), intent(in) :: comm
    HANDLE(MPI_Request) :: requests(2)
    double precision, asynchronous :: outgoing(8), incoming(8)
    integer :: error, i
    logical :: done
    outgoing = 0
    select case (name)
    case ('allreduce')
      do i = 1, calls
        call MPI_Allreduce(outgoing, incoming, 1, MPI_DOUBLE_PRECISION, MPI_SUM, comm, error)
      end do
    case ('halo')
      do i = 1, calls, 3
        call MPI_Irecv(incoming, 8, MPI_DOUBLE_PRECISION, 0, 0, comm, requests(1), error)
        call MPI_Isend(outgoing, 8, MPI_DOUBLE_PRECISION, 0, 0, comm, requests(2), error)
        call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE, error)
      end do
    case ('polling')
      call MPI_Irecv(incoming, 1, MPI_DOUBLE_PRECISION, 0, 0, comm, requests(1), error)
      do i = 1, calls
        call MPI_Test(requests(1), done, MPI_STATUS_IGNORE, error)
      end do
      call MPI_Send(outgoing, 1, MPI_DOUBLE_PRECISION, 0, 0, comm, error)
      call MPI_Wait(requests(1), MPI_STATUS_IGNORE, error)
    case ('pingpong')
      do i = 1, calls
        if (mod(i, 2) == rank) then
          call MPI_Send(outgoing, 1, MPI_DOUBLE_PRECISION, 1 - rank, 0, comm, error)
        else
          call MPI_Recv(incoming, 1, MPI_DOUBLE_PRECISION, 1 - rank, 0, comm, MPI_STATUS_IGNORE, error)
        end if
      end do
    end select
  end subroutine
end program
