package dev.nettyrdma.internal.link;

import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.settings.Settings;
import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/** Where a link is to be built. */
public interface LinkSite {
    Loop loop();

    /** Returns the settings to build links with. */
    Settings settings();

    /** Returns this end's address on the wireup socket. */
    InetAddress localAddress();

    /** Returns the peer's address on the wireup socket. */
    InetAddress remoteAddress();

    /** Returns null for a trunk's first link. */
    default @Nullable Siblings siblings() {
        return null;
    }
}
