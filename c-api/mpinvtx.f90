! Markers for Fortran 2008. Compile this file with your program, and link with -lmpinvtx.
! With -cpp -DMPINVTX_DISABLE its procedures are empty, and need no library.
!
! Texts are ordinary strings, and trailing blanks do not count. Any thread may call any procedure.
module mpinvtx
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_float, c_int32_t, c_int64_t, c_null_char, c_size_t
  implicit none
  private
  public :: mpinvtx_push, mpinvtx_pop, mpinvtx_start, mpinvtx_end, mpinvtx_mark, mpinvtx_counter
  public :: mpinvtx_register, mpinvtx_name_thread, mpinvtx_pause, mpinvtx_resume

  ! The kind of the integer that mpinvtx_start gives.
  integer, parameter, public :: mpinvtx_id = c_int64_t

  ! A text that is looked up once, for hot loops.
  type, public :: mpinvtx_name
    integer(c_int32_t), private :: handle = 0
  end type

  ! Fortran ignores case and the preprocessor does not, so this file is right with and without one.
  integer, parameter :: mpinvtx_disable = 0
  logical, parameter :: enabled = MPINVTX_DISABLE == 0

  integer(c_int32_t), parameter :: no_colour = -1
  integer(c_int64_t), parameter :: no_number = ibset(0_c_int64_t, 63)

  ! Set by the library when no tool is attached, so that a nested range costs no call into it.
  integer(c_int32_t), bind(c, name="mpinvtx_idle"), volatile, public :: mpinvtx_idle

  ! Each takes (text, number, colour) or (name, number). The number and the colour are optional.
  interface mpinvtx_push
    module procedure push_text, push_name
  end interface
  interface mpinvtx_start
    module procedure start_text, start_name
  end interface
  interface mpinvtx_mark
    module procedure mark_text, mark_name
  end interface

  ! The value is a real or an integer, of 4 or 8 bytes.
  interface mpinvtx_counter
    module procedure counter_text, counter_name
  end interface

  interface
    subroutine c_push_text(text, length, colour, number) bind(c, name="mpinvtx_push_ex")
      import
      character(kind=c_char), intent(in) :: text(*)
      integer(c_size_t), value :: length
      integer(c_int32_t), value :: colour
      integer(c_int64_t), value :: number
    end subroutine

    subroutine c_push_name(handle, number) bind(c, name="mpinvtx_push_registered")
      import
      integer(c_int32_t), value :: handle
      integer(c_int64_t), value :: number
    end subroutine

    subroutine c_pop() bind(c, name="mpinvtx_pop")
    end subroutine

    integer(c_int64_t) function c_start_text(text, length, colour, number) bind(c, name="mpinvtx_start_ex")
      import
      character(kind=c_char), intent(in) :: text(*)
      integer(c_size_t), value :: length
      integer(c_int32_t), value :: colour
      integer(c_int64_t), value :: number
    end function

    integer(c_int64_t) function c_start_name(handle, number) bind(c, name="mpinvtx_start_registered")
      import
      integer(c_int32_t), value :: handle
      integer(c_int64_t), value :: number
    end function

    subroutine c_end(id) bind(c, name="mpinvtx_end")
      import
      integer(c_int64_t), value :: id
    end subroutine

    subroutine c_mark_text(text, length, colour, number) bind(c, name="mpinvtx_mark_ex")
      import
      character(kind=c_char), intent(in) :: text(*)
      integer(c_size_t), value :: length
      integer(c_int32_t), value :: colour
      integer(c_int64_t), value :: number
    end subroutine

    subroutine c_mark_name(handle, number) bind(c, name="mpinvtx_mark_registered")
      import
      integer(c_int32_t), value :: handle
      integer(c_int64_t), value :: number
    end subroutine

    subroutine c_counter_text(text, length, sample) bind(c, name="mpinvtx_counter_ex")
      import
      character(kind=c_char), intent(in) :: text(*)
      integer(c_size_t), value :: length
      real(c_double), value :: sample
    end subroutine

    subroutine c_counter_name(handle, sample) bind(c, name="mpinvtx_counter_registered")
      import
      integer(c_int32_t), value :: handle
      real(c_double), value :: sample
    end subroutine

    integer(c_int32_t) function c_register(text, colour) bind(c, name="mpinvtx_register")
      import
      character(kind=c_char), intent(in) :: text(*)
      integer(c_int32_t), value :: colour
    end function

    subroutine c_name_thread(text) bind(c, name="mpinvtx_name_thread")
      import
      character(kind=c_char), intent(in) :: text(*)
    end subroutine

    subroutine c_pause() bind(c, name="mpinvtx_pause")
    end subroutine

    subroutine c_resume() bind(c, name="mpinvtx_resume")
    end subroutine
  end interface

contains

  recursive subroutine push_text(text, number, colour)
    character(*), intent(in) :: text
    class(*), intent(in), optional :: number
    integer, intent(in), optional :: colour
    if (mpinvtx_idle /= 0) return
    if (enabled) call c_push_text(text, len(text, c_size_t), colour_of(colour), number_of(number))
  end subroutine

  recursive subroutine push_name(name, number)
    type(mpinvtx_name), intent(in) :: name
    class(*), intent(in), optional :: number
    if (mpinvtx_idle /= 0) return
    if (enabled) call c_push_name(name%handle, number_of(number))
  end subroutine

  recursive subroutine mpinvtx_pop()
    if (mpinvtx_idle /= 0) return
    if (enabled) call c_pop()
  end subroutine

  recursive integer(mpinvtx_id) function start_text(text, number, colour) result(id)
    character(*), intent(in) :: text
    class(*), intent(in), optional :: number
    integer, intent(in), optional :: colour
    id = 0
    if (enabled) id = c_start_text(text, len(text, c_size_t), colour_of(colour), number_of(number))
  end function

  recursive integer(mpinvtx_id) function start_name(name, number) result(id)
    type(mpinvtx_name), intent(in) :: name
    class(*), intent(in), optional :: number
    id = 0
    if (enabled) id = c_start_name(name%handle, number_of(number))
  end function

  recursive subroutine mpinvtx_end(id)
    integer(mpinvtx_id), intent(in) :: id
    if (enabled) call c_end(id)
  end subroutine

  recursive subroutine mark_text(text, number, colour)
    character(*), intent(in) :: text
    class(*), intent(in), optional :: number
    integer, intent(in), optional :: colour
    if (enabled) call c_mark_text(text, len(text, c_size_t), colour_of(colour), number_of(number))
  end subroutine

  recursive subroutine mark_name(name, number)
    type(mpinvtx_name), intent(in) :: name
    class(*), intent(in), optional :: number
    if (enabled) call c_mark_name(name%handle, number_of(number))
  end subroutine

  recursive subroutine counter_text(text, value)
    character(*), intent(in) :: text
    class(*), intent(in) :: value
    real(c_double) :: sample
    if (.not. is_sample(value, sample)) return
    if (enabled) call c_counter_text(text, len(text, c_size_t), sample)
  end subroutine

  recursive subroutine counter_name(name, value)
    type(mpinvtx_name), intent(in) :: name
    class(*), intent(in) :: value
    real(c_double) :: sample
    if (.not. is_sample(value, sample)) return
    if (enabled) call c_counter_name(name%handle, sample)
  end subroutine

  recursive type(mpinvtx_name) function mpinvtx_register(text, colour) result(name)
    character(*), intent(in) :: text
    integer, intent(in), optional :: colour
    if (enabled) name%handle = c_register(text//c_null_char, colour_of(colour))
  end function

  recursive subroutine mpinvtx_name_thread(text)
    character(*), intent(in) :: text
    if (enabled) call c_name_thread(text//c_null_char)
  end subroutine

  recursive subroutine mpinvtx_pause()
    if (enabled) call c_pause()
  end subroutine

  recursive subroutine mpinvtx_resume()
    if (enabled) call c_resume()
  end subroutine

  pure recursive integer(c_int32_t) function colour_of(colour) result(rgb)
    integer, intent(in), optional :: colour
    rgb = no_colour
    if (present(colour)) rgb = int(colour, c_int32_t)
  end function

  pure recursive integer(c_int64_t) function number_of(number) result(wide)
    class(*), intent(in), optional :: number
    wide = no_number
    if (.not. present(number)) return
    select type (number)
    type is (integer(c_int32_t))
      wide = number
    type is (integer(c_int64_t))
      wide = number
    end select
  end function

  recursive logical function is_sample(value, sample) result(known)
    class(*), intent(in) :: value
    real(c_double), intent(out) :: sample
    known = .true.
    select type (value)
    type is (real(c_double))
      sample = value
    type is (real(c_float))
      sample = real(value, c_double)
    class default
      known = number_of(value) /= no_number
      sample = real(number_of(value), c_double)
    end select
  end function

end module
