/** The messages on the wireup socket, and the handshake. */
@NullMarked
package dev.nettyrdma.endpoint.control;

import org.jspecify.annotations.NullMarked;
