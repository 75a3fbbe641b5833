package dev.nettyrdma.agent.core;

import java.util.Iterator;

/** The agent's work on one Netty. The parameters are that Netty's types, which this package cannot name. */
public interface Converter {
    /** Returns what a loop should use in place of its epoll or NIO handler. */
    Object wrap(Object handler, Object loop);

    /** Takes over a TCP channel that is about to be registered, and registers it. Returns false to leave it alone. */
    boolean register(Object channel, Object loop, Object promise);

    /** Adds a loop's converted channels to those that its own handler knows of. */
    Iterator<?> channels(Iterator<?> others, Object loop);

    /** Makes the listeners on a TCP port give up the UDP port of that number, which the application wants. */
    void releaseUdpPort(int port);

    /** Does {@code spliceTo} for a converted channel. {@code target} is a channel or a file descriptor. */
    void splice(Object channel, Object target, int offset, int length, Object promise);
}
