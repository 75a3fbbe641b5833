package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.memory.Registrar;
import dev.nettyrdma.internal.memory.Registrar.Registration;
import dev.nettyrdma.internal.os.Pages;
import java.io.IOException;

/** Memory that was mapped for one device, and registered with it. Unmap it only once it is deregistered. */
public record PinnedPages(long address, long bytes, Registration registration) {
    public static PinnedPages map(Registrar registrar, long wantedBytes, int access) throws IOException {
        long bytes = Pages.roundUp(wantedBytes);
        long address = Pages.map(bytes);
        try {
            return new PinnedPages(address, bytes, registrar.register(address, bytes, access));
        } catch (Throwable e) {
            Pages.unmap(address, bytes);
            throw e;
        }
    }

    /** Deregisters, which is a slow call, and then unmaps. */
    public void release() {
        registration.deregister().thenRun(this::unmap);
    }

    public void unmap() {
        Pages.unmap(address, bytes);
    }
}
