/** Building links, proving them, and moving the stream from one to the next. */
@NullMarked
package dev.nettyrdma.endpoint.switching;

import org.jspecify.annotations.NullMarked;
