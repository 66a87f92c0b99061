! The same program through mpif.h (-DBINDING=1), use mpi (2) and use mpi_f08 (3). Ranks may mix them.
#include "binding.h"

program bindings
#if BINDING == 2
  use mpi
#elif BINDING == 3
  use mpi_f08
#endif
  implicit none
#if BINDING == 1
  include 'mpif.h'
#endif
  integer :: error, provided, rank, ranks, next, previous

#if BINDING == 2
  call MPI_Init(error)
#else
  call MPI_Init_thread(MPI_THREAD_FUNNELED, provided IERROR)
  call check(provided >= MPI_THREAD_FUNNELED, 'thread level')
#endif
  call MPI_Comm_rank(MPI_COMM_WORLD, rank IERROR)
  call MPI_Comm_size(MPI_COMM_WORLD, ranks IERROR)
  next = mod(rank + 1, ranks)
  previous = mod(rank + ranks - 1, ranks)

  call sum_in_place()
  call ignore_statuses()
  call send_from_bottom()
  call send_a_section()
  call pass_strings()
  call use_odd_signatures()
  call fail()
  call MPI_Finalize(error)
  print '(a, i0)', 'done ', rank

contains

  subroutine check(holds, what)
    logical, intent(in) :: holds
    character(*), intent(in) :: what
    if (.not. holds) error stop what
  end subroutine

  subroutine sum_in_place()
    integer :: i, values(3), gathered(2 * ranks)
    do i = 1, 100
      values = rank + 1
      call MPI_Allreduce(MPI_IN_PLACE, values, 3, MPI_INTEGER, MPI_SUM, MPI_COMM_WORLD IERROR)
      call check(all(values == ranks * (ranks + 1) / 2), 'in-place sum')
    end do
    gathered = rank
    call MPI_Allgather(MPI_IN_PLACE, 999, MPI_DATATYPE_NULL, gathered, 2, MPI_INTEGER, MPI_COMM_WORLD IERROR)
    call check(gathered(2 * ranks) == ranks - 1, 'in-place gather')
  end subroutine

  subroutine ignore_statuses()
    HANDLE(MPI_Request) :: requests(2)
    double precision, asynchronous :: outgoing(5), incoming(50)
    outgoing = rank
    call MPI_Irecv(incoming, 50, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, 7, MPI_COMM_WORLD, requests(1) IERROR)
    call MPI_Isend(outgoing, 5, MPI_DOUBLE_PRECISION, next, 7, MPI_COMM_WORLD, requests(2) IERROR)
    call MPI_Waitall(2, requests, MPI_STATUSES_IGNORE IERROR)
    call check(nint(incoming(5)) == previous, 'ring')
    call MPI_Isend(outgoing, 2, MPI_DOUBLE_PRECISION, next, 8, MPI_COMM_WORLD, requests(2) IERROR)
    call MPI_Recv(incoming, 50, MPI_DOUBLE_PRECISION, MPI_ANY_SOURCE, MPI_ANY_TAG, MPI_COMM_WORLD, &
                  MPI_STATUS_IGNORE IERROR)
    call MPI_Wait(requests(2), MPI_STATUS_IGNORE IERROR)
  end subroutine

  subroutine send_from_bottom()
    HANDLE(MPI_Datatype) :: absolute
    integer(MPI_ADDRESS_KIND) :: addresses(1)
    integer, volatile :: values(7)
    values = rank
    call MPI_Get_address(values, addresses(1) IERROR)
    call MPI_Type_create_hindexed(1, [7], addresses, MPI_INTEGER, absolute IERROR)
    call MPI_Type_commit(absolute IERROR)
    call MPI_Bcast(MPI_BOTTOM, 1, absolute, 1, MPI_COMM_WORLD IERROR)
    call check(all(values == 1), 'MPI_BOTTOM')
    call MPI_Type_free(absolute IERROR)
  end subroutine

  subroutine send_a_section()
    integer :: i, outgoing(12), incoming(4)
    outgoing = [(i, i = 1, 12)]
    call MPI_Sendrecv(outgoing(1:12:3), 4, MPI_INTEGER, 0, 9, incoming, 4, MPI_INTEGER, 0, 9, MPI_COMM_SELF, &
                      MPI_STATUS_IGNORE IERROR)
    call check(all(incoming == [1, 4, 7, 10]), 'strided section')
  end subroutine

  ! Each string adds a hidden argument, its length.
  subroutine pass_strings()
    HANDLE(MPI_File) :: file
    HANDLE(MPI_Info) :: info
    character(MPI_MAX_OBJECT_NAME) :: name
    character(300) :: padded
    integer :: length
    logical :: found
    call MPI_Comm_set_name(MPI_COMM_SELF, '' IERROR)
    padded = 'just me'
    call MPI_Comm_set_name(MPI_COMM_SELF, padded IERROR)
    call MPI_Comm_get_name(MPI_COMM_SELF, name, length IERROR)
    call check(name == 'just me' .and. length == 7, 'name')

    call MPI_Info_create(info IERROR)
    call MPI_Info_set(info, 'key  ', repeat('v', 200) IERROR)
    call MPI_Info_get_valuelen(info, 'key', length, found IERROR)
    call check(found .and. length == 200, 'info')
    call MPI_Info_free(info IERROR)

    padded = 'written'
    call MPI_File_open(MPI_COMM_WORLD, padded, MPI_MODE_CREATE + MPI_MODE_WRONLY, MPI_INFO_NULL, file IERROR)
    call MPI_File_set_view(file, 4_MPI_OFFSET_KIND * rank, MPI_INTEGER, MPI_INTEGER, 'native', MPI_INFO_NULL IERROR)
    call MPI_File_write_all(file, rank, 1, MPI_INTEGER, MPI_STATUS_IGNORE IERROR)
    call MPI_File_close(file IERROR)
  end subroutine

  subroutine use_odd_signatures()
    double precision :: before, elapsed
    before = MPI_Wtime()
    call MPI_Pcontrol(0)
    call MPI_Barrier(MPI_COMM_WORLD IERROR)
    call MPI_Pcontrol(1)
    call MPI_Barrier(MPI_COMM_WORLD IERROR)
    elapsed = MPI_Wtime() - before
    call check(elapsed > 0 .and. elapsed < 100, 'MPI_Wtime')
  end subroutine

  subroutine fail()
    integer :: class, code
    call MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_RETURN IERROR)
    call MPI_Ssend(rank, 1, MPI_INTEGER, 99, 0, MPI_COMM_WORLD, code)
    call MPI_Error_class(code, class IERROR)
    call check(class == MPI_ERR_RANK, 'error code')
  end subroutine
end program
