/** An HTTP file server on plain Netty, and its client. */
@NullMarked
package dev.nettyrdma.examples.files;

import org.jspecify.annotations.NullMarked;
