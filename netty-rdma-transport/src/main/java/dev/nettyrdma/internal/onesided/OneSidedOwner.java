package dev.nettyrdma.internal.onesided;

import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.loop.Loop;
import java.io.IOException;
import org.jspecify.annotations.Nullable;

/** The connection that one-sided transfers run on. No call runs user code. */
public interface OneSidedOwner {
    Loop loop();

    /** Returns the generation of the current link. Keys are valid for one generation only. */
    int generation();

    @Nullable
    DirectAccess direct();

    /** Asks for {@link OneSided#advance} and {@link OneSided#fill}, after the current poll or burst. */
    void wake();

    /** Runs user code later, where that is safe. */
    void later(Runnable userCode);

    /** Ends the connection. */
    void fault(IOException cause);
}
