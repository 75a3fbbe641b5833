/** Wrappers of the few libc calls that the transport needs. */
@NullMarked
package dev.nettyrdma.os;

import org.jspecify.annotations.NullMarked;
