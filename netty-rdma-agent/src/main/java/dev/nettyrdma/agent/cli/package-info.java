/** The commands of the jar. */
@NullMarked
package dev.nettyrdma.agent.cli;

import org.jspecify.annotations.NullMarked;
