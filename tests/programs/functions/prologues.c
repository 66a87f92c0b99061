/* Functions whose first bytes are hard, or unsafe, to move. */
#include <stdio.h>

#define FUNCTION(name, code) \
    long name(long); \
    __asm__(".text; .p2align 4; .type " #name ",@function\n" #name ":\n" code "\n.size " #name ",.-" #name)

long counter = 40;
__attribute__((used)) static long triple(long x) { return 3 * x; }
long (*pointer)(long) = triple;

FUNCTION(reads_data, "addq $1,counter(%rip); mov counter(%rip),%rax; ret");
FUNCTION(branches, "test %edi,%edi; jz 1f; lea 7(%rdi),%rax; ret; 1: mov $-1,%rax; ret");
FUNCTION(calls, "push %rbx; call triple; pop %rbx; inc %rax; ret");
FUNCTION(calls_pointer, "push %rbx; call *pointer(%rip); pop %rbx; dec %rax; ret");
FUNCTION(jumps, "inc %rdi; jmp *pointer(%rip)");
FUNCTION(just_fits, "lea 1(%rdi),%rax; ret");

FUNCTION(too_short, "mov %edi,%eax; ret");
FUNCTION(short_loop, "xor %eax,%eax; 1: add %rdi,%rax; dec %rdi; jg 1b; ret");
FUNCTION(loops_to_entry, "1: shr %rdi; cmp $1,%rdi; ja 1b; mov %rdi,%rax; ret");
FUNCTION(entered_from_afar, "xor %eax,%eax; .Lshared: add %rdi,%rax; ret");
FUNCTION(far_jumper, "mov $9,%eax; jmp 1f; .skip 300,0x90; 1: jmp .Lshared");
FUNCTION(switches, "xor %eax,%eax; 1: inc %eax; lea 3f(%rip),%rcx; xor %edx,%edx; dec %rdi; setle %dl;"
                   "movslq (%rcx,%rdx,4),%rdx; add %rcx,%rdx; jmp *%rdx; 2: ret;"
                   ".section .rodata; .p2align 2; 3: .long 1b-3b, 2b-3b; .text");
FUNCTION(goes_to_label, "xor %eax,%eax; 1: inc %eax; dec %rdi; jle 2f; jmp *3f(%rip); 2: ret;"
                        ".data; .p2align 3; 3: .quad 1b; .text");

int main(void)
{
    long (*all[])(long) = {reads_data, branches,       calls,             calls_pointer, jumps,    just_fits,    too_short,
                           short_loop, loops_to_entry, entered_from_afar, far_jumper,    switches, goes_to_label};
    for (unsigned i = 0; i < sizeof all / sizeof *all; i++) printf("%ld %ld\n", all[i](0), all[i](5));
}
