/* Passes every kind of argument and result through functions, and prints them to the bit. */
#include <complex.h>
#include <errno.h>
#include <immintrin.h>
#include <stdarg.h>
#include <stdio.h>

#define TRACED __attribute__((noipa))
#define TEN(type, p) \
    type p##0, type p##1, type p##2, type p##3, type p##4, type p##5, type p##6, type p##7, type p##8, type p##9
#define MIX(p) (p##0 + 2 * p##1 + 3 * p##2 + 5 * p##3 + 7 * p##4 + 11 * p##5 + 13 * p##6 + 17 * p##7 + 19 * p##8 + 23 * p##9)
#define FROM(n) n, n + 1, n + 2, n + 3, n + 4, n + 5, n + 6, n + 7, n + 8, n + 9

struct pair { long whole; double part; };
struct big { double values[9]; };

TRACED double many(TEN(long, a), TEN(long, b), TEN(long, c), TEN(double, d), TEN(double, e), TEN(int, f))
{
    return MIX(a) + 29 * MIX(b) + 31 * MIX(c) + 37 * MIX(d) + 41 * MIX(e) + 43 * MIX(f);
}

TRACED double complex turn(double complex z, float complex w) { return z * w + I; }
TRACED long double complex long_turn(long double complex z) { return z * z + I; }
TRACED long double third(long double x) { return x / 3; }
TRACED __int128 wide(__int128 x) { return x * x + 1; }
TRACED struct pair swap(struct pair p) { return (struct pair){p.part, p.whole / 7.0}; }
TRACED int keeps_errno(int set) { int seen = errno; errno = set; return seen; }

TRACED struct big reverse(struct big b)
{
    struct big result;
    for (int i = 0; i < 9; i++) result.values[i] = b.values[8 - i] / 3;
    return result;
}

TRACED double variadic(int count, ...)
{
    va_list list;
    va_start(list, count);
    double sum = 0;
    while (count--) sum = sum / 3 + va_arg(list, double);
    va_end(list);
    return sum;
}

#define VECTORS(name, isa, type, lanes) \
    TRACED __attribute__((target(isa))) type name(TEN(type, v)) { return MIX(v) / 3; } \
    __attribute__((target(isa))) static void show_##name(void) \
    { \
        type v; \
        for (int i = 0; i < lanes; i++) v[i] = i + 0.1; \
        v = name(FROM(v)); \
        for (int i = 0; i < lanes; i++) printf("%a\n", v[i]); \
    }
VECTORS(vectors_128, "sse2", __m128d, 2)
VECTORS(vectors_256, "avx", __m256d, 4)
VECTORS(vectors_512, "avx512f", __m512d, 8)

int main(void)
{
    printf("%a\n", many(FROM(1), FROM(20), FROM(300), FROM(0.1), FROM(1e-3), FROM(7)));
    double complex z = turn(0.1 + 0.2 * I, 3.3f - I);
    long double complex w = long_turn(0.1L + 0.7L * I);
    printf("%a %a %La %La %La\n", creal(z), cimag(z), creall(w), cimagl(w), third(1));
    __int128 square = wide(0x123456789abcdef);
    printf("%lx %lx\n", (long)(square >> 64), (long)square);
    struct pair p = swap((struct pair){5, 9.5});
    struct big b = reverse((struct big){{1, 2, 3, 4, 5, 6, 7, 8, 9}});
    printf("%ld %a %a %a %a\n", p.whole, p.part, b.values[0], b.values[8], variadic(10, FROM(0.1)));
    errno = EDOM;
    int seen = keeps_errno(ERANGE);
    printf("%d %d\n", seen, errno);
    show_vectors_128();
    if (__builtin_cpu_supports("avx")) show_vectors_256();
    if (__builtin_cpu_supports("avx512f")) show_vectors_512();
}
