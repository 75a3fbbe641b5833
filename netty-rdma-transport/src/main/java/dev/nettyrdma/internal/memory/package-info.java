/** Raw memory access, and memory that an adapter may use. */
@NullMarked
package dev.nettyrdma.internal.memory;

import org.jspecify.annotations.NullMarked;
