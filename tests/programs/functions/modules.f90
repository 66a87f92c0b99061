! Each kind of Fortran procedure.
module m_fft
  interface
    module subroutine in_submodule(x)
      real :: x
    end subroutine
  end interface
contains
  subroutine fourwf(x)
    call inner()
  contains
    subroutine inner()
      x = x + 1
    end subroutine
  end subroutine

  subroutine init(x)
    x = 0
  end subroutine
end module

submodule (m_fft) details
contains
  module subroutine in_submodule(x)
    real :: x
    x = x * 2
  end subroutine
end submodule

module m_grid
contains
  subroutine init(x)
    x = x + 3
  end subroutine
end module

subroutine old_style(x)
  x = x - 1
end subroutine

program modules
  use m_fft
  use m_grid, grid_init => init
  call init(x)
  call grid_init(x)
  call fourwf(x)
  call in_submodule(x)
  call old_style(x)
  print '(f3.1)', x
end program
