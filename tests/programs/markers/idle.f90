program idle
  use mpinvtx
  print '(i0)', mpinvtx_idle
end program
