/** Plain counters that a loop writes and any thread reads. */
@NullMarked
package dev.nettyrdma.internal.stats;

import org.jspecify.annotations.NullMarked;
