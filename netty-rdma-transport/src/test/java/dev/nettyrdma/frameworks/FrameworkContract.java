package dev.nettyrdma.frameworks;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaIoHandlerConfig;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stats.Counter;
import dev.nettyrdma.testing.Await;
import io.netty.channel.Channel;
import io.netty.handler.ssl.SslContextBuilder;
import io.netty.pkitesting.CertificateBuilder;
import io.netty.pkitesting.X509Bundle;
import java.net.InetAddress;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Random;
import java.util.concurrent.CopyOnWriteArrayList;
import org.junit.jupiter.api.BeforeEach;

/** What the tests of all frameworks share: one lane, and the proof that it carried their bytes. */
abstract class FrameworkContract {
    static final int MIB = 1 << 20;
    static final String LOOPBACK = "127.0.0.1";
    static final Duration LIMIT = Duration.ofSeconds(Await.LIMIT_SECONDS);

    final Lane lane;

    private final List<Channel> channels = new CopyOnWriteArrayList<>();
    private long bytesBefore;

    FrameworkContract(Lane lane) {
        this.lane = lane;
    }

    @BeforeEach
    void noteBytesSoFar() {
        bytesBefore = RdmaRuntime.get().stats().total(lane, Counter.BYTES_RECEIVED);
    }

    final RdmaIoHandlerConfig config() {
        return new RdmaIoHandlerConfig()
                .set("lanes", lane.label())
                .set("plainGrace", LIMIT.toSeconds() + "s")
                .set("activationTimeout", LIMIT.toSeconds() + "s");
    }

    /** Notes a channel that the framework made, or an HTTP/2 stream on one. */
    final <C extends Channel> C saw(C channel) {
        channels.add(channel.parent() instanceof RdmaSocketChannel connection ? connection : channel);
        return channel;
    }

    final void assertLaneCarried(long bytes) {
        assertThat(channels)
                .isNotEmpty()
                .allSatisfy(channel ->
                        assertThat(((RdmaSocketChannel) channel).lane()).isEqualTo(lane));
        assertThat(RdmaRuntime.get().stats().total(lane, Counter.BYTES_RECEIVED) - bytesBefore)
                .isGreaterThanOrEqualTo(bytes);
    }

    static byte[] random(int count) {
        byte[] bytes = new byte[count];
        new Random(count).nextBytes(bytes);
        return bytes;
    }

    /** AssertJ would compare, and print, large arrays element by element. */
    static void assertSame(byte[] actual, byte[] expected) {
        assertThat(Arrays.mismatch(actual, expected)).as("first wrong byte").isEqualTo(-1);
    }

    /** A certificate for the loopback address. */
    static final class Tls {
        private static final X509Bundle BUNDLE = selfSigned();

        static SslContextBuilder server() {
            return SslContextBuilder.forServer(BUNDLE.getKeyPair().getPrivate(), BUNDLE.getCertificatePath());
        }

        static SslContextBuilder client() {
            return SslContextBuilder.forClient().trustManager(BUNDLE.getCertificate());
        }

        private static X509Bundle selfSigned() {
            try {
                return new CertificateBuilder()
                        .subject("CN=test")
                        .addSanIpAddress(InetAddress.ofLiteral(LOOPBACK))
                        .setIsCertificateAuthority(true)
                        .buildSelfSigned();
            } catch (Exception e) {
                throw new AssertionError(e);
            }
        }
    }
}
