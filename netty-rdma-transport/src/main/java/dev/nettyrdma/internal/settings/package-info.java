/** Settings, their syntax, and the places they come from. */
@NullMarked
package dev.nettyrdma.internal.settings;

import org.jspecify.annotations.NullMarked;
