// The start and the end of a function that only this library sees.

.macro mpinvtx_function name
    .balign 16
    .globl \name
    .hidden \name
    .type \name, @function
\name:
    .cfi_startproc
.endm

.macro mpinvtx_end name
    .cfi_endproc
    .size \name, . - \name
.endm
