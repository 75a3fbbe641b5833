/** A second JVM that does as it is told, for the demo and the benchmarks. */
@NullMarked
package dev.nettyrdma.examples.worker;

import org.jspecify.annotations.NullMarked;
