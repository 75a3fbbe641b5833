/** Round trips. */
@NullMarked
package dev.nettyrdma.examples.echo;

import org.jspecify.annotations.NullMarked;
