/** The two-process tour. */
@NullMarked
package dev.nettyrdma.examples.demo;

import org.jspecify.annotations.NullMarked;
