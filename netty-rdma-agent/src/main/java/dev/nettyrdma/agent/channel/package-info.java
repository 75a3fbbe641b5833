/** The part of the agent that uses Netty's types. Like the transport, it is loaded once for each Netty. */
@NullMarked
package dev.nettyrdma.agent.channel;

import org.jspecify.annotations.NullMarked;
