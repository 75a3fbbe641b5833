/* Runs every TEST, or those whose names contain the argument. */
#include <unistd.h>

#include "rig.h"

enum { MAX_TESTS = 128, TIMEOUT_S = 60 };

static struct {
    const char *name;
    void (*run)(void);
} tests[MAX_TESTS];
static int test_count;

void register_test(const char *name, void (*run)(void)) {
    CHECK(test_count < MAX_TESTS);
    tests[test_count].name = name;
    tests[test_count++].run = run;
}

static void check_nothing_left(void) {
    static const char *const gauges[] = {"live_contexts", "live_pds", "live_mrs", "live_channels", "live_cqs",
                                         "live_srqs", "live_qps", "live_ahs", "live_uars", "pinned_bytes",
                                         "posted_receives", "waiting_sends"};
    char message[256];
    if (simnic_take_violation(message, sizeof message)) {
        check_failed(__FILE__, __LINE__, message);
    }
    for (size_t i = 0; i < sizeof gauges / sizeof *gauges; i++) {
        check_equal(__FILE__, __LINE__, gauges[i], 0, simnic_count(gauges[i]));
    }
}

static const char *running;

static void name_the_culprit(void) {
    if (running) {
        fprintf(stderr, "in test %s\n", running);
    }
}

int main(int argc, char **argv) {
    int passed = 0;
    atexit(name_the_culprit);
    for (int i = 0; i < test_count; i++) {
        if (argc > 1 && !strstr(tests[i].name, argv[1])) {
            continue;
        }
        running = tests[i].name;
        alarm(TIMEOUT_S);
        simnic_reset();
        simnic_set("print_violations", 0);
        tests[i].run();
        check_nothing_left();
        running = NULL;
        passed++;
    }
    printf("simnic: %d tests passed\n", passed);
    return passed == 0;
}
