/** The parts of the two channels: configuration, connect, accept and the read loop. */
@NullMarked
package dev.nettyrdma.internal.channel;

import org.jspecify.annotations.NullMarked;
