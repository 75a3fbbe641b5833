/** Fair turns at the send resources that a loop's links share. See {@code docs/internals/adapters.md}. */
@NullMarked
package dev.nettyrdma.internal.lane.nic.pending;

import org.jspecify.annotations.NullMarked;
