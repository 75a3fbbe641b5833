/** Benchmarks: every peer in two processes, in interleaved rounds. */
@NullMarked
package dev.nettyrdma.examples.bench;

import org.jspecify.annotations.NullMarked;
