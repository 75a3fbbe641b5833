/** The polling half of the event loop: pollers, timers, deferred work, spinning and sleeping. */
@NullMarked
package dev.nettyrdma.internal.loop;

import org.jspecify.annotations.NullMarked;
