/** One end of a connection, from its handshake to its release. */
@NullMarked
package dev.nettyrdma.internal.connection;

import org.jspecify.annotations.NullMarked;
