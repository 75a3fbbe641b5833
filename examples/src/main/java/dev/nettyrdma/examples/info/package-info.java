/** Why a connection is, or is not, on RDMA. */
@NullMarked
package dev.nettyrdma.examples.info;

import org.jspecify.annotations.NullMarked;
