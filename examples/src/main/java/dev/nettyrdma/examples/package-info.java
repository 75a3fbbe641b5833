/** The example programs, as subcommands of one command. */
@NullMarked
package dev.nettyrdma.examples;

import org.jspecify.annotations.NullMarked;
