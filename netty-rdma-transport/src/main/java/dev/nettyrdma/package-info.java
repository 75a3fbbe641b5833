/** A Netty transport over RDMA, shared memory and TCP. Start at {@code RdmaIoHandler}. */
@NullMarked
package dev.nettyrdma;

import org.jspecify.annotations.NullMarked;
