/** Everything that reaches into Netty's internals: its native socket, epoll handler and outbound buffer. */
@NullMarked
package dev.nettyrdma.internal.netty;

import org.jspecify.annotations.NullMarked;
