package dev.nettyrdma.promises;

import org.junit.jupiter.api.Nested;
import org.junit.jupiter.params.ParameterizedClass;
import org.junit.jupiter.params.provider.EnumSource;

/** What applications rely on a socket for, on the lanes that need no adapter, and on epoll to prove the tests. */
class PromisesTest {
    @Nested
    @ParameterizedClass
    @EnumSource(names = {"EPOLL", "PLAIN", "AUTO", "TCP", "SHM"})
    class FileRegions extends FileRegionContract {}

    @Nested
    @ParameterizedClass
    @EnumSource(names = {"EPOLL", "PLAIN", "AUTO", "TCP", "SHM"})
    class HeapBuffers extends HeapBufferContract {}

    @Nested
    @ParameterizedClass
    @EnumSource(names = {"EPOLL", "PLAIN", "AUTO", "TCP", "SHM"})
    class Delivery extends DeliveryContract {}

    @Nested
    @ParameterizedClass
    @EnumSource(names = {"EPOLL", "PLAIN", "AUTO", "TCP", "SHM"})
    class Events extends EventContract {}

    @Nested
    @ParameterizedClass
    @EnumSource(names = {"EPOLL", "PLAIN", "AUTO", "TCP", "SHM"})
    class Limits extends LimitContract {}

    @Nested
    @ParameterizedClass
    @EnumSource(names = {"TCP", "SHM"})
    class PeerTimeout extends PeerTimeoutContract {}
}
