/* The thread that moves sends whose time has come. It starts with the first deadline. */
#include <semaphore.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <time.h>

#include "sim.h"

#define NS_PER_S 1000000000ull

static uint64_t next_deadline_ns = NEVER;
static sem_t deadline_moved;
static bool started;

uint64_t now_ns(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * NS_PER_S + now.tv_nsec;
}

static void *run(void *unused) {
    prctl(PR_SET_NAME, "simnic-timer");
    prctl(PR_SET_TIMERSLACK, 1000);
    for (;;) {
        sim_lock();
        if (now_ns() >= next_deadline_ns) {
            next_deadline_ns = NEVER;
            wire_progress();
        }
        uint64_t deadline_ns = next_deadline_ns;
        sim_unlock();
        if (deadline_ns == NEVER) {
            sem_wait(&deadline_moved);
        } else {
            struct timespec until = {deadline_ns / NS_PER_S, deadline_ns % NS_PER_S};
            sem_clockwait(&deadline_moved, CLOCK_MONOTONIC, &until);
        }
    }
    return unused;
}

static void start(void) {
    sigset_t all, callers;
    pthread_t thread;
    sem_init(&deadline_moved, 0, 0);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &callers);
    int error = pthread_create(&thread, NULL, run, NULL);
    pthread_sigmask(SIG_SETMASK, &callers, NULL);
    if (error) {
        fprintf(stderr, "simnic: cannot start the timer thread: %s\n", strerror(error));
        abort();
    }
    pthread_detach(thread);
    started = true;
}

bool is_due(uint64_t deadline_ns) {
    if (deadline_ns == NEVER) {
        return false;
    }
    if (now_ns() >= deadline_ns) {
        return true;
    }
    if (deadline_ns < next_deadline_ns) {
        if (!started) {
            start();
        }
        next_deadline_ns = deadline_ns;
        sem_post(&deadline_moved);
    }
    return false;
}
