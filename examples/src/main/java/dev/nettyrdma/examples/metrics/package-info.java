/** The metrics port: Prometheus text and a live page. */
@NullMarked
package dev.nettyrdma.examples.metrics;

import org.jspecify.annotations.NullMarked;
