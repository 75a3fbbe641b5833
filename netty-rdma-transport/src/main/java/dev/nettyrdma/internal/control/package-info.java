/** The messages on the wireup socket, and the handshake. */
@NullMarked
package dev.nettyrdma.internal.control;

import org.jspecify.annotations.NullMarked;
