/* Keeps values in every caller-saved register across a call, as -fipa-ra may, and prints what comes back. */
#include <stdio.h>
#include <stdlib.h>

#define LOW "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15"
#define HIGH "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define EACH(list, line) ".irp n," list "\n" line "\n.endr\n"
#define EACH_INTEGER(line) ".set at,2112\n" EACH("rax,rcx,rdx,rsi,rdi,r8,r9,r10,r11", line "\n.set at,at+8")
#define ACROSS_A_CALL(name, load, store) \
    void name(unsigned long *registers); \
    __asm__(#name ": push %rbx; mov %rdi,%rbx\n" load EACH_INTEGER("mov at(%rbx),%\\n") \
            "call idle\n" store EACH_INTEGER("mov %\\n,at(%rbx)") "pop %rbx; ret")

__asm__(".text; .type idle,@function; idle: nopl 1(%rax,%rax); ret; .size idle,.-idle");
ACROSS_A_CALL(with_sse, EACH(LOW, "movups 64*\\n(%rbx),%xmm\\n"), EACH(LOW, "movups %xmm\\n,64*\\n(%rbx)"));
ACROSS_A_CALL(with_avx, EACH(LOW, "vmovups 64*\\n(%rbx),%ymm\\n"), EACH(LOW, "vmovups %ymm\\n,64*\\n(%rbx)"));
#ifndef NO_AVX512
ACROSS_A_CALL(with_avx512,
              EACH(LOW "," HIGH, "vmovups 64*\\n(%rbx),%zmm\\n") EACH("0,1,2,3,4,5,6,7", "kmovq 2048+8*\\n(%rbx),%k\\n"),
              EACH(LOW "," HIGH, "vmovups %zmm\\n,64*\\n(%rbx)") EACH("0,1,2,3,4,5,6,7", "kmovq %k\\n,2048+8*\\n(%rbx)"));
#endif

/* Fills them all, then each word alone, since empty upper halves are restored another way. */
static void check(void (*across_a_call)(unsigned long *))
{
    enum { WORDS = 273 };
    for (int only = -1; only < WORDS; only++) {
        unsigned long before[WORDS], after[WORDS];
        for (int i = 0; i < WORDS; i++) before[i] = after[i] = only < 0 || i == only ? random() * 0x100000001 : 0;
        across_a_call(after);
        for (int i = 0; i < WORDS; i++)
            if (before[i] != after[i]) printf("word %d changed\n", i);
    }
    puts("checked");
}

int main(void)
{
    check(with_sse);
    if (__builtin_cpu_supports("avx")) check(with_avx);
#ifndef NO_AVX512
    if (__builtin_cpu_supports("avx512bw")) check(with_avx512);
#endif
}
