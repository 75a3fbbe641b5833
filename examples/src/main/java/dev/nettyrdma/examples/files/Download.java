package dev.nettyrdma.examples.files;

import dev.nettyrdma.examples.net.Progress;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.handler.codec.http.HttpContent;
import io.netty.handler.codec.http.HttpObject;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.LastHttpContent;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.security.MessageDigest;
import java.security.NoSuchAlgorithmException;
import java.util.HexFormat;

/** Reads one response, and describes its body. */
final class Download extends SimpleChannelInboundHandler<HttpObject> {
    final Progress<String> progress = new Progress<>();

    private final MessageDigest digest;
    private long bytes;

    Download() {
        try {
            digest = MessageDigest.getInstance("SHA-256");
        } catch (NoSuchAlgorithmException e) {
            throw new AssertionError(e);
        }
    }

    @Override
    protected void channelRead0(ChannelHandlerContext ctx, HttpObject message) throws IOException {
        if (message.decoderResult().isFailure()) {
            throw new IOException(
                    "the answer is not HTTP", message.decoderResult().cause());
        }
        if (message instanceof HttpResponse response && !response.status().equals(HttpResponseStatus.OK)) {
            throw new IOException("the server answered " + response.status());
        }
        if (message instanceof HttpContent content) {
            bytes += content.content().readableBytes();
            for (ByteBuffer part : content.content().nioBuffers()) {
                digest.update(part);
            }
            progress.advance();
        }
        if (message instanceof LastHttpContent) {
            progress.finish(bytes + " bytes with SHA-256 " + HexFormat.of().formatHex(digest.digest()));
        }
    }

    @Override
    public void channelInactive(ChannelHandlerContext ctx) {
        progress.fail(new IOException("the server closed the connection after " + bytes + " bytes"));
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        progress.fail(cause);
    }
}
