/** The transport under Vert.x 5. Needs {@code vertx-core}, which the application supplies. */
@NullMarked
package dev.nettyrdma.vertx;

import org.jspecify.annotations.NullMarked;
