/** What the whole process shares. */
@NullMarked
package dev.nettyrdma.internal.runtime;

import org.jspecify.annotations.NullMarked;
