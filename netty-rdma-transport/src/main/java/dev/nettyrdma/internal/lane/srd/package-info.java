/** The lane over AWS EFA's reliable, unordered datagrams. See {@code docs/internals/adapters.md}. */
@NullMarked
package dev.nettyrdma.internal.lane.srd;

import org.jspecify.annotations.NullMarked;
