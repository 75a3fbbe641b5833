/** Reading and writing a peer's memory: by the adapter where there is one, and otherwise by messages. */
@NullMarked
package dev.nettyrdma.internal.onesided;

import org.jspecify.annotations.NullMarked;
