/** The links between two event loops, and the handlers that switch from one to the next. */
@NullMarked
package dev.nettyrdma.internal.trunk;

import org.jspecify.annotations.NullMarked;
