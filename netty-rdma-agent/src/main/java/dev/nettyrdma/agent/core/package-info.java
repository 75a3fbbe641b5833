/** Starts the agent, and loads a copy of the transport for each Netty in the process. It uses no Netty type. */
@NullMarked
package dev.nettyrdma.agent.core;

import org.jspecify.annotations.NullMarked;
