/** gRPC, Reactor Netty and Vert.x on the transport: a server and a client in one short program each. */
@NullMarked
package dev.nettyrdma.examples.frameworks;

import org.jspecify.annotations.NullMarked;
