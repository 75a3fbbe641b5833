/** The protocol: one ordered stream over lanes that come and go. It knows no lane and no native call. */
@NullMarked
package dev.nettyrdma.internal.connection;

import org.jspecify.annotations.NullMarked;
