/**
 * Moves a connection from its bare socket to our protocol in mid-stream: for {@code peers=auto}, where the ends find
 * each other aside, and for a hello that comes late.
 */
@NullMarked
package dev.nettyrdma.internal.upgrade;

import org.jspecify.annotations.NullMarked;
