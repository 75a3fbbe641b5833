package dev.nettyrdma.internal.upgrade;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.OrdinaryServer;
import java.io.IOException;
import java.net.DatagramPacket;
import java.net.DatagramSocket;
import java.net.InetSocketAddress;
import java.net.SocketAddress;
import java.util.Arrays;
import java.util.Random;
import java.util.UUID;
import java.util.concurrent.atomic.AtomicInteger;

/** Speaks the side protocol over UDP without holding the connection that it names. */
public final class Forger implements AutoCloseable {
    private final DatagramSocket socket;
    private final AtomicInteger requests = new AtomicInteger();

    /** Answers each request with noise, with itself, and with a claim and an agreement, twice. */
    public Forger(InetSocketAddress address) throws IOException {
        socket = new DatagramSocket(address);
        OrdinaryServer.inBackground(() -> {
            while (true) {
                DatagramPacket packet = receive(socket);
                SideMessage request = decode(packet);
                UUID nonce = new UUID(1, 2);
                send(socket, new byte[SideMessage.BYTES], packet.getSocketAddress());
                send(socket, request.encode(), packet.getSocketAddress());
                for (long guess : new long[] {SynTimestamp.NONE, System.nanoTime() / 1_000_000}) {
                    send(
                            socket,
                            request.with(SideMessage.Type.FOUND, nonce, guess).encode(),
                            packet.getSocketAddress());
                    send(
                            socket,
                            request.with(SideMessage.Type.AGREE, nonce, 1000).encode(),
                            packet.getSocketAddress());
                }
                requests.incrementAndGet();
            }
        });
    }

    public int requests() {
        return requests.get();
    }

    /** Has the server expect markers, amid noise. It checks that no answer outgrows its request, and counts the agreements. */
    public static int proposeOffsets(InetSocketAddress client, InetSocketAddress server) throws IOException {
        try (DatagramSocket socket = new DatagramSocket()) {
            socket.setSoTimeout(Await.LIMIT_SECONDS * 1000);
            Random random = new Random(1);
            SideMessage probe = new SideMessage(
                    SideMessage.Type.PROBE, client, server.getAddress(), UUID.randomUUID(), SideMessage.NO_NONCE, 0);
            send(socket, probe.encode(), server);
            SideMessage found = decode(receive(socket));
            assertThat(found.type()).isEqualTo(SideMessage.Type.FOUND);
            int agreed = 0;
            for (long offset : new long[] {-1, 0, 1, 2, 500, 990, 1001, 5000, Long.MAX_VALUE, Long.MIN_VALUE}) {
                byte[] noise = new byte[random.nextInt(200)];
                random.nextBytes(noise);
                send(socket, noise, server);
                send(socket, found.encode(), server);
                send(socket, found.answer(SideMessage.Type.PROPOSE, offset).encode(), server);
                SideMessage answer = decode(receive(socket));
                assertThat(answer.number()).as("only the request is answered").isEqualTo(offset);
                agreed += answer.type() == SideMessage.Type.AGREE ? 1 : 0;
            }
            return agreed;
        }
    }

    private static void send(DatagramSocket socket, byte[] bytes, SocketAddress to) throws IOException {
        socket.send(new DatagramPacket(bytes, bytes.length, to));
    }

    private static DatagramPacket receive(DatagramSocket socket) throws IOException {
        DatagramPacket packet = new DatagramPacket(new byte[2000], 2000);
        socket.receive(packet);
        return packet;
    }

    private static SideMessage decode(DatagramPacket packet) {
        assertThat(packet.getLength()).isEqualTo(SideMessage.BYTES);
        return SideMessage.decode(Arrays.copyOf(packet.getData(), packet.getLength()));
    }

    @Override
    public void close() {
        socket.close();
    }
}
