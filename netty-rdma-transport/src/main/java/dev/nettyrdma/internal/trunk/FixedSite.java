package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.link.LinkSite;
import dev.nettyrdma.internal.link.Siblings;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.settings.Settings;
import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/** A copy of a site, which stays true if a connection leaves its loop while the link is being prepared. */
record FixedSite(
        Loop loop,
        Settings settings,
        InetAddress localAddress,
        InetAddress remoteAddress,
        @Nullable Siblings siblings) implements LinkSite {}
