/** What an operator sees: log lines, the MXBean and JFR events. It uses no Netty type. */
@NullMarked
package dev.nettyrdma.agent.monitor;

import org.jspecify.annotations.NullMarked;
