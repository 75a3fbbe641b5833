/** What the clients and servers share: transports, event loops, and reading. */
@NullMarked
package dev.nettyrdma.examples.net;

import org.jspecify.annotations.NullMarked;
