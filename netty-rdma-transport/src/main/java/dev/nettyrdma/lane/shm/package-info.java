/** The shared-memory lane. */
@NullMarked
package dev.nettyrdma.lane.shm;

import org.jspecify.annotations.NullMarked;
