/** Options and value formats that the commands share. */
@NullMarked
package dev.nettyrdma.examples.cli;

import org.jspecify.annotations.NullMarked;
