/** Wrappers of the few libc calls that the transport needs. */
@NullMarked
package dev.nettyrdma.internal.os;

import org.jspecify.annotations.NullMarked;
