# The simulated NIC, for tests only. See docs/internals/simulated-nic.md.
OUT    ?= target
CFLAGS ?= -O2 -g
FLAGS  := -std=gnu11 -D_GNU_SOURCE -Wall -Wextra -Werror -pthread -Iinclude $(CPPFLAGS) $(CFLAGS)
# nodelete: the timer thread and the record of what was loaded must outlive a dlclose.
SHARED := -shared -fPIC -Wl,-z,defs,-z,nodelete,-Bsymbolic
NEARBY := -Wl,-rpath,'$$ORIGIN'

HEADERS := $(wildcard include/*.h src/*.h)
SOURCES := $(filter-out src/lib%.c,$(wildcard src/*.c))
LIBS    := $(OUT)/libibverbs.so.1 $(OUT)/libefa.so.1 $(OUT)/libmlx5.so.1
STUBS   := $(OUT)/mlx5-old/libmlx5.so.1 $(OUT)/mlx5-empty/libmlx5.so.1

.PHONY: all check clean
.DELETE_ON_ERROR:

all: $(LIBS) $(STUBS) $(OUT)/pingpong

check: $(OUT)/selftest
	$(OUT)/selftest

clean:
	rm -rf $(OUT)

$(OUT):
	mkdir -p $@

$(OUT)/libibverbs.so.1: $(SOURCES) $(HEADERS) Makefile | $(OUT)
	$(CC) $(FLAGS) $(SHARED) -flto -Wl,-soname,$(@F) -o $@ $(SOURCES)

$(OUT)/libefa.so.1 $(OUT)/libmlx5.so.1: $(OUT)/%.so.1: src/%.c $(OUT)/libibverbs.so.1
	$(CC) $(FLAGS) $(SHARED) $(NEARBY) -Wl,-soname,$(@F) -o $@ $^

# libmlx5 with fewer symbols: test/mlx5-NAME.map lists those that are left.
$(STUBS): $(OUT)/%/libmlx5.so.1: src/libmlx5.c $(OUT)/libibverbs.so.1 test/%.map
	mkdir -p $(@D)
	$(CC) $(FLAGS) $(SHARED) -Wl,-soname,$(@F),--version-script,test/$*.map -o $@ $(filter-out %.map,$^)

$(OUT)/pingpong: test/pingpong.c test/rig.c test/rig.h $(LIBS)
	$(CC) $(FLAGS) $(NEARBY) -o $@ $(filter-out %.h,$^)

$(OUT)/selftest: test/selftest.c $(wildcard test/*_test.c) test/rig.c test/rig.h $(LIBS)
	$(CC) $(FLAGS) $(NEARBY) -o $@ $(filter-out %.h,$^)
