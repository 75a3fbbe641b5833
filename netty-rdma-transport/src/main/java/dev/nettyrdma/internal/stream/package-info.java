/** Sending and receiving the sequence of bytes: framing, credit, acknowledgement and replay. */
@NullMarked
package dev.nettyrdma.internal.stream;

import org.jspecify.annotations.NullMarked;
