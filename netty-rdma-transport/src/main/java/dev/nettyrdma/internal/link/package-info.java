/** The interfaces between channels, connections and lanes, and the frame header. */
@NullMarked
package dev.nettyrdma.internal.link;

import org.jspecify.annotations.NullMarked;
