/* The record of misuse. All are counted; the first few, which name the cause, are kept. */
#include <stdarg.h>
#include <stdio.h>

#include "sim.h"

static char messages[64][256];
static size_t first, count;

int violation(const char *format, ...) {
    tally->count.violations++;
    if (count < COUNT_OF(messages)) {
        char *message = messages[(first + count++) % COUNT_OF(messages)];
        va_list arguments;
        va_start(arguments, format);
        vsnprintf(message, sizeof messages[0], format, arguments);
        va_end(arguments);
        if (sim.set.print_violations) {
            fprintf(stderr, "simnic violation: %s\n", message);
        }
    }
    return EINVAL;
}

void violations_clear(void) {
    count = 0;
}

int simnic_take_violation(char *message, size_t size) {
    LOCK_SCOPE;
    if (count == 0) {
        return 0;
    }
    snprintf(message, size, "%s", messages[first]);
    first = (first + 1) % COUNT_OF(messages);
    count--;
    return 1;
}
