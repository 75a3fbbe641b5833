/** The two directions of a connection: frames, credit and retransmission. */
@NullMarked
package dev.nettyrdma.internal.stream;

import org.jspecify.annotations.NullMarked;
