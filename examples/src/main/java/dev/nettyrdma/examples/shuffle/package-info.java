/** A shuffle: the server maps a file and sends its index, and clients fetch blocks by one-sided reads. */
@NullMarked
package dev.nettyrdma.examples.shuffle;

import org.jspecify.annotations.NullMarked;
