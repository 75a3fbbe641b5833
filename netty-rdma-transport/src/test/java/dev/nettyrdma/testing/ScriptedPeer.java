package dev.nettyrdma.testing;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.Lane;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.internal.control.Control;
import dev.nettyrdma.internal.control.ControlCodec;
import dev.nettyrdma.internal.control.WireupHandler;
import dev.nettyrdma.internal.lane.tcp.Preamble;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.stream.Op;
import io.netty.channel.Channel;
import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelHandler;
import java.io.ByteArrayOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.net.SocketException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.util.List;
import java.util.concurrent.CompletableFuture;

/** The far end of a wireup socket on loopback, which sends exactly what a test tells it to. */
public final class ScriptedPeer implements AutoCloseable {
    /** The credit that its well-formed frames grant. */
    public static final long LIMIT = 1 << 30;

    /** Which end the script plays. The product plays the other. */
    public enum Role {
        CLIENT,
        SERVER
    }

    /** The product's channel, once there is one that is active. */
    public final CompletableFuture<RdmaSocketChannel> product;

    private final ByteArrayOutputStream heard = new ByteArrayOutputStream();
    private final Socket socket;

    private ScriptedPeer(Socket socket, CompletableFuture<RdmaSocketChannel> product) throws IOException {
        this.socket = socket;
        this.product = product;
        socket.setTcpNoDelay(true);
        socket.setSoTimeout(Await.LIMIT_SECONDS * 1000);
    }

    /** Connects to a listener, and says nothing. */
    public static ScriptedPeer silent(Channel listener) throws IOException {
        return new ScriptedPeer(dial(listener), new CompletableFuture<>());
    }

    /** Connects with a channel of the rig, and exchanges the preambles only. */
    public static ScriptedPeer connect(Rig rig, Role role, ChannelHandler... handlers) throws Exception {
        CompletableFuture<RdmaSocketChannel> product = new CompletableFuture<>();
        if (role == Role.CLIENT) {
            Channel listener = rig.listen(child -> {
                child.pipeline().addLast(handlers);
                child.eventLoop().execute(() -> product.complete(child));
                child.parent().close();
            });
            return new ScriptedPeer(dial(listener), product).send(Preamble.CLIENT.bytes());
        }
        try (ServerSocket listener = new ServerSocket(0, 1, InetAddress.getLoopbackAddress())) {
            ChannelFuture dialled = rig.dial(listener.getLocalSocketAddress(), handlers);
            dialled.addListener(_ -> {
                if (dialled.isSuccess()) {
                    product.complete((RdmaSocketChannel) dialled.channel());
                } else {
                    product.completeExceptionally(dialled.cause());
                }
            });
            return new ScriptedPeer(listener.accept(), product).send(Preamble.SERVER.bytes());
        }
    }

    /** Connects, and exchanges hello and welcome. */
    public static ScriptedPeer greeted(Rig rig, Role role, List<Lane> lanes, ChannelHandler... handlers)
            throws Exception {
        ScriptedPeer peer = connect(rig, role, handlers);
        if (role == Role.CLIENT) {
            peer.send(hello(lanes)).await(Control.Welcome.class);
        } else {
            peer.await(Control.Hello.class);
            peer.send(new Control.Welcome(WireupHandler.MIN_VERSION, true, lanes));
        }
        return peer;
    }

    /** Connects, and goes on until the product's channel is active on TCP. */
    public static ScriptedPeer onTcp(Rig rig, Role role, ChannelHandler... handlers) throws Exception {
        ScriptedPeer peer = greeted(rig, role, List.of(Lane.TCP), handlers);
        if (role == Role.CLIENT) {
            peer.await(Control.Commit.class);
        } else {
            peer.send(new Control.Commit(1, Lane.TCP, Control.SwitchReason.WIREUP, List.of(), null));
        }
        assertThat(Await.result(peer.product).lane()).isEqualTo(Lane.TCP);
        return peer;
    }

    public static Control.Hello hello(List<Lane> lanes) {
        return new Control.Hello(
                WireupHandler.MIN_VERSION,
                WireupHandler.MIN_VERSION,
                RdmaRuntime.get().hostId(),
                lanes,
                null);
    }

    /** Returns a header, which may say anything, and then the payload. */
    public static byte[] frame(int type, int length, long position, long received, long limit, byte... payload) {
        return littleEndian(Frame.HEADER_BYTES + payload.length)
                .putInt(length)
                .putInt(type)
                .putLong(position)
                .putLong(received)
                .putLong(limit)
                .put(payload)
                .array();
    }

    public static byte[] frame(int type, long position, byte... payload) {
        return frame(type, payload.length, position, 0, LIMIT, payload);
    }

    public static byte[] operation(int code, int payloadBytes, long firstField) {
        return littleEndian(Op.HEADER_BYTES)
                .putInt(code)
                .putInt(payloadBytes)
                .putLong(firstField)
                .array();
    }

    public ScriptedPeer send(Control message) throws IOException {
        return send(frame(Frame.CONTROL, 0, ControlCodec.encode(message)));
    }

    public ScriptedPeer send(byte[] bytes) throws IOException {
        socket.getOutputStream().write(bytes);
        return this;
    }

    /** Skips frames until a control message of this type comes. */
    public <T extends Control> T await(Class<T> type) throws IOException {
        if (heard.size() == 0) {
            read(Preamble.BYTES);
        }
        while (true) {
            ByteBuffer header = ByteBuffer.wrap(read(Frame.HEADER_BYTES)).order(ByteOrder.LITTLE_ENDIAN);
            byte[] payload = read(header.getInt());
            Control message = header.get() == Frame.CONTROL ? ControlCodec.decode(payload) : null;
            if (type.isInstance(message)) {
                return type.cast(message);
            }
            if (message instanceof Control.Abort) {
                throw new AssertionError("expected " + type.getSimpleName() + ", but got " + message);
            }
        }
    }

    /** Reads until the product closes or resets the socket. */
    public void awaitHangUp() throws IOException {
        try {
            socket.getInputStream().transferTo(heard);
        } catch (SocketException e) {
            assertThat(e).hasMessageContaining("reset");
        }
    }

    /** Returns every byte read so far. */
    public byte[] heard() {
        return heard.toByteArray();
    }

    public boolean hasNews() throws IOException {
        return socket.getInputStream().available() > 0;
    }

    /** Ends the socket's output, with no end mark. */
    public void hangUp() throws IOException {
        socket.shutdownOutput();
    }

    @Override
    public void close() throws IOException {
        socket.close();
    }

    private byte[] read(int length) throws IOException {
        byte[] bytes = socket.getInputStream().readNBytes(length);
        heard.write(bytes);
        if (bytes.length < length) {
            throw new EOFException("the product closed the socket");
        }
        return bytes;
    }

    private static Socket dial(Channel listener) throws IOException {
        InetSocketAddress address = (InetSocketAddress) listener.localAddress();
        return new Socket(address.getAddress(), address.getPort());
    }

    private static ByteBuffer littleEndian(int bytes) {
        return ByteBuffer.allocate(bytes).order(ByteOrder.LITTLE_ENDIAN);
    }
}
