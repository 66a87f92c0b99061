/* A program of 5,000 functions that ends at once. */
#define ONE(name) \
    long name(long *values, long count) \
    { \
        long sum = __COUNTER__; \
        for (long i = 0; i < count; i++) sum += sum * values[i] ^ i; \
        return sum; \
    }
#define FIVE(each, name) each(name##0) each(name##1) each(name##2) each(name##3) each(name##4)
#define TEN(name) FIVE(ONE, name##0) FIVE(ONE, name##1)
#define FIFTY(name) TEN(name##0) TEN(name##1) TEN(name##2) TEN(name##3) TEN(name##4)
#define HUNDRED(name) FIFTY(name##0) FIFTY(name##1)
#define FIVE_HUNDRED(name) HUNDRED(name##0) HUNDRED(name##1) HUNDRED(name##2) HUNDRED(name##3) HUNDRED(name##4)
#define THOUSAND(name) FIVE_HUNDRED(name##0) FIVE_HUNDRED(name##1)

THOUSAND(work0) THOUSAND(work1) THOUSAND(work2) THOUSAND(work3) THOUSAND(work4)

int main(void) { return 0; }
