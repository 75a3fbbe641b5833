package dev.nettyrdma.internal.lane.rc;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.internal.os.Pages;
import dev.nettyrdma.testing.Rig;
import io.netty.buffer.UnpooledByteBufAllocator;
import io.netty.channel.ChannelOption;
import java.util.ArrayList;
import java.util.List;

/** A {@link Rig} that retries RC soon, and at its end also checks anonymous mappings and direct memory. */
final class FaultRig implements AutoCloseable {
    final Rig rig;

    private final long mappedBefore = Pages.mappedBytes();
    private final UnpooledByteBufAllocator allocator = new UnpooledByteBufAllocator(true);

    /** Settings are {@code name=value}; the devices may be {@code auto}. */
    FaultRig(String clientDevice, String serverDevice, String... settings) {
        rig = new Rig(with(serverDevice, settings), with(clientDevice, settings));
        rig.client.option(ChannelOption.ALLOCATOR, allocator);
        rig.server.childOption(ChannelOption.ALLOCATOR, allocator);
    }

    EchoStream stream(long seed) throws InterruptedException {
        return new EchoStream(rig, seed);
    }

    @Override
    public void close() {
        rig.close();
        assertThat(Pages.mappedBytes()).as("mapped bytes").isLessThanOrEqualTo(mappedBefore);
        assertThat(allocator.metric().usedDirectMemory()).as("direct memory").isZero();
    }

    private static List<String> with(String device, String... settings) {
        List<String> all = new ArrayList<>(List.of(
                "lanes=rc,tcp", "window=256k", "retryBackoff=20ms", "maxRetryBackoff=200ms", "device=" + device));
        all.addAll(List.of(settings));
        return all;
    }
}
