/** The check of the adapters between two hosts. */
@NullMarked
package dev.nettyrdma.examples.check;

import org.jspecify.annotations.NullMarked;
