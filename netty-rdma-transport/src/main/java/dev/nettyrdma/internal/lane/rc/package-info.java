/** The RC lane: one reliable-connected queue pair per connection, sending into the loop's shared receive queue. */
@NullMarked
package dev.nettyrdma.internal.lane.rc;

import org.jspecify.annotations.NullMarked;
