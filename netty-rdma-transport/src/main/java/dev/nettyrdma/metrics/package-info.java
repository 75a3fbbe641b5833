/** Micrometer meters for the transport. Only this package needs {@code micrometer-core}. */
@NullMarked
package dev.nettyrdma.metrics;

import org.jspecify.annotations.NullMarked;
