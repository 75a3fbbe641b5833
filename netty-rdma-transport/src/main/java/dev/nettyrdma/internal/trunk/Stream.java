package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.settings.Settings;
import java.net.InetAddress;
import org.jspecify.annotations.Nullable;

/** The byte stream that links carry, as {@link Links} and the switch handlers see it. No call runs user code. */
public interface Stream {
    Loop loop();

    Settings settings();

    InetAddress localAddress();

    Lane lane();

    /** Asks for a visit, in which {@link Links#pollEvent} is called. */
    void wake();

    /** Runs user code later, where that is safe. */
    void later(Runnable userCode);

    void onLinkFrame(Link link, long frame, int length);

    void onLinkWritable();

    void onPeerReceived(long position);

    void keep(int type, long position, long payload, int length);

    void writeProbe(long frame);

    /** The current link has closed, and has handed everything to {@link #keep}. */
    void rewind();

    /** Whether both ends allow payload on the socket. */
    void allowSocket(boolean allowed);

    /** Sends on {@code link} from now on, or if it is null on the socket, where that is allowed. */
    void useLink(@Nullable Link link, String label, String reason);

    /** The server has chosen a lane. {@code fallenBack} says that it is TCP although the client prefers another. */
    void onCommitted(boolean fallenBack);
}
