/* The one lock. It spins before it sleeps, so that two busy threads make no system calls. */
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "sim.h"

enum { FREE, TAKEN, CONTENDED };
enum { SPINS = 2000 };

static struct {
    _Alignas(CACHE_LINE) atomic_int state;
} lock;

static void relax(void) {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    __asm__ volatile("isb");
#endif
}

static bool try_lock(void) {
    int expected = FREE;
    return atomic_compare_exchange_strong(&lock.state, &expected, TAKEN);
}

__thread struct tally *tally;

void sim_lock(void) {
    static atomic_uint threads;
    if (!tally) {
        tally = &sim.tallies[threads++ % TALLIES];
    }
    if (try_lock()) {
        return;
    }
    for (int i = 0; i < SPINS; i++) {
        relax();
        if (atomic_load_explicit(&lock.state, memory_order_relaxed) == FREE && try_lock()) {
            return;
        }
    }
    while (atomic_exchange(&lock.state, CONTENDED) != FREE) {
        syscall(SYS_futex, &lock.state, FUTEX_WAIT_PRIVATE, CONTENDED, NULL, NULL, 0);
    }
}

/* Sends move here, after the caller's own work, so that no code re-enters the lists that it is walking. */
void sim_unlock(void) {
    if (sim.changed) {
        int callers_errno = errno;
        wire_progress();
        errno = callers_errno;
    }
    if (atomic_exchange(&lock.state, FREE) == CONTENDED) {
        syscall(SYS_futex, &lock.state, FUTEX_WAKE_PRIVATE, 1, NULL, NULL, 0);
    }
}
