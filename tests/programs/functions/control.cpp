// Leaves functions in every way but a plain return. The argument picks the way.
#include <csetjmp>
#include <cstdio>
#include <cstdlib>
#include <execinfo.h>
#include <map>
#include <pthread.h>
#include <stdexcept>
#include <string>
#include <sys/wait.h>
#include <thread>
#include <ucontext.h>
#include <unistd.h>
#include <vector>

#define TRACED extern "C" __attribute__((noipa))

static void (*action)();
static volatile long total;

struct Noisy {
    ~Noisy() { puts("destroyed"); }
};

TRACED void inner() { action(); total = total + 1; }
TRACED void outer() { inner(); total = total + 1; }
TRACED void guarded() { Noisy noisy; outer(); }
TRACED void after() { total = total + 1; }
TRACED long descend(long n) { long below = n ? descend(n - 1) : 0; total = below; return below + n; }

// These are jumps, or the stack would overflow.
TRACED bool odd(long n);
TRACED bool even(long n) { return n == 0 || odd(n - 1); }
TRACED bool odd(long n) { return n != 0 && even(n - 1); }
TRACED void hands_over() { total = 0; after(); }

static void exceptions()
{
    action = [] { throw std::runtime_error("caught"); };
    for (int i = 0; i < 3; i++) {
        try {
            i ? outer() : guarded();
        } catch (const std::exception &error) {
            puts(error.what());
        }
    }
    usleep(200000);
}

static void jumps()
{
    static std::jmp_buf start;
    action = [] { std::longjmp(start, 1); };
    for (volatile int i = 0; i < 3; i = i + 1)
        if (!setjmp(start)) outer();
}

static void in_threads(int count, void (*work)())
{
    std::vector<std::thread> threads;
    while (count--) threads.emplace_back(work);
    for (auto &thread : threads) thread.join();
}

static void forks()
{
    static pid_t child;
    action = [] { child = fork(); };
    outer();
    if (child == 0) exit(7);
    int status;
    waitpid(child, &status, 0);
    printf("child %d\n", WEXITSTATUS(status));
}

static void coroutines()
{
    static ucontext_t home, away;
    static char stack[1 << 18];
    getcontext(&away);
    away.uc_stack = {stack, 0, sizeof stack};
    away.uc_link = &home;
    makecontext(&away, outer, 0);
    action = [] { swapcontext(&away, &home); };
    swapcontext(&home, &away);
    printf("%ld\n", descend(2));
    swapcontext(&home, &away);
}

static void print_own_frames()
{
    extern char __executable_start[], etext[];
    void *frames[64];
    for (int i = 0, count = backtrace(frames, 64); i < count; i++)
        if (frames[i] > __executable_start && frames[i] < etext) printf("%tx\n", (char *)frames[i] - __executable_start);
}

int main(int, char **argv)
{
    std::map<std::string, void (*)()> ways = {
        {"recursion", [] { printf("%ld\n", descend(300)); }},
        {"tail_calls", [] { hands_over(); printf("%d\n", even(2000001)); }},
        {"exceptions", exceptions},
        {"longjmp", jumps},
        {"threads", [] { action = [] {}; in_threads(4, [] { for (int i = 0; i < 500; i++) outer(); }); }},
        {"pthread_exit", [] { action = [] { pthread_exit(nullptr); }; in_threads(1, guarded); }},
        {"exit", [] { action = [] { exit(0); }; outer(); }},
        {"fork", forks},
        {"coroutines", coroutines},
        {"backtrace", [] { action = print_own_frames; outer(); }},
    };
    ways.at(argv[1])();
    after();
}
