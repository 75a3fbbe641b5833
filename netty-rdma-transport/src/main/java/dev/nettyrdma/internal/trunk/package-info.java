/** Building links, proving them, and moving the stream from one to the next. */
@NullMarked
package dev.nettyrdma.internal.trunk;

import org.jspecify.annotations.NullMarked;
