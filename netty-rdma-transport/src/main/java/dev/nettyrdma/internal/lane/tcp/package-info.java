/** The wireup socket: framed for the TCP lane, or bare for an ordinary peer. */
@NullMarked
package dev.nettyrdma.internal.lane.tcp;

import org.jspecify.annotations.NullMarked;
