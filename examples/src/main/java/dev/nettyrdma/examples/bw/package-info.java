/** Bandwidth. */
@NullMarked
package dev.nettyrdma.examples.bw;

import org.jspecify.annotations.NullMarked;
