/** What the lanes that use an adapter share: a loop's completion queue and registered buffers. */
@NullMarked
package dev.nettyrdma.internal.lane.nic;

import org.jspecify.annotations.NullMarked;
