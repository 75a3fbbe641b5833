/** Wrappers of libibverbs, libmlx5 and libefa. Native objects are raw addresses, each with one owner. */
@NullMarked
package dev.nettyrdma.internal.verbs;

import org.jspecify.annotations.NullMarked;
