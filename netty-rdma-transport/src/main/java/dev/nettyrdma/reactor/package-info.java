/** The transport under Reactor Netty. Needs {@code reactor-netty-core}, which the application supplies. */
@NullMarked
package dev.nettyrdma.reactor;

import org.jspecify.annotations.NullMarked;
