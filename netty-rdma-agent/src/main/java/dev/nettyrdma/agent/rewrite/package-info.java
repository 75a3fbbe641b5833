/** The changes to Netty's classes. No class of the application is changed. */
@NullMarked
package dev.nettyrdma.agent.rewrite;

import org.jspecify.annotations.NullMarked;
