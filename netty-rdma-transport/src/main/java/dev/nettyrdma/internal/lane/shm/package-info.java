/** The shared-memory lane. */
@NullMarked
package dev.nettyrdma.internal.lane.shm;

import org.jspecify.annotations.NullMarked;
