! The second unit stays open, so that the runtime writes it out at the exit.
subroutine write_unit() bind(c)
  real(8) :: field(5000) = 1
  open (10, file='unformatted', form='unformatted')
  write (10) field
  close (10)
  open (11, file='formatted')
  write (11, '(a)') 'twelve bytes'
end subroutine
