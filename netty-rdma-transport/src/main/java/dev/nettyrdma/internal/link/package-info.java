/** What a lane implements, and what it may ask of its connection. */
@NullMarked
package dev.nettyrdma.internal.link;

import org.jspecify.annotations.NullMarked;
