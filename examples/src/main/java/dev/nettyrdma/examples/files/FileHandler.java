package dev.nettyrdma.examples.files;

import io.netty.channel.ChannelFuture;
import io.netty.channel.ChannelFutureListener;
import io.netty.channel.ChannelHandlerContext;
import io.netty.channel.DefaultFileRegion;
import io.netty.channel.FileRegion;
import io.netty.channel.SimpleChannelInboundHandler;
import io.netty.channel.socket.ChannelInputShutdownEvent;
import io.netty.handler.codec.http.DefaultFullHttpResponse;
import io.netty.handler.codec.http.DefaultHttpResponse;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpHeaderValues;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpResponse;
import io.netty.handler.codec.http.HttpResponseStatus;
import io.netty.handler.codec.http.HttpUtil;
import io.netty.handler.codec.http.HttpVersion;
import io.netty.handler.codec.http.LastHttpContent;
import io.netty.handler.codec.http.QueryStringDecoder;
import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.LinkOption;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import org.jspecify.annotations.Nullable;

/** Answers GET and HEAD with the files under one directory. With {@code ?framed}, the length comes first. */
final class FileHandler extends SimpleChannelInboundHandler<HttpRequest> {
    private final Path root;
    private @Nullable ChannelFuture lastResponse;

    /** {@code root} is a real path: absolute, and without links. */
    FileHandler(Path root) {
        this.root = root;
    }

    @Override
    protected void channelRead0(ChannelHandlerContext ctx, HttpRequest request) {
        if (request.decoderResult().isFailure()) {
            refuse(ctx, HttpResponseStatus.BAD_REQUEST);
        } else if (!request.method().equals(HttpMethod.GET) && !request.method().equals(HttpMethod.HEAD)) {
            refuse(ctx, HttpResponseStatus.METHOD_NOT_ALLOWED);
        } else {
            try {
                QueryStringDecoder uri = new QueryStringDecoder(request.uri());
                boolean framed = uri.parameters().containsKey("framed");
                FileRegion file = open(uri.path());
                send(ctx, request, framed ? new FramedRegion(file) : file);
            } catch (IllegalArgumentException e) {
                refuse(ctx, HttpResponseStatus.BAD_REQUEST);
            } catch (IOException e) {
                refuse(ctx, HttpResponseStatus.NOT_FOUND);
            }
        }
    }

    /** What lies outside the directory, also by way of a link, looks like what does not exist. */
    private FileRegion open(String path) throws IOException {
        Path real = Path.of(root.toString(), path).toRealPath();
        if (!real.startsWith(root) || !Files.isRegularFile(real)) {
            throw new NoSuchFileException(path);
        }
        long bytes = Files.size(real);
        return new DefaultFileRegion(
                FileChannel.open(real, StandardOpenOption.READ, LinkOption.NOFOLLOW_LINKS), 0, bytes);
    }

    private void send(ChannelHandlerContext ctx, HttpRequest request, FileRegion region) {
        HttpResponse response = new DefaultHttpResponse(HttpVersion.HTTP_1_1, HttpResponseStatus.OK);
        response.headers().set(HttpHeaderNames.CONTENT_TYPE, HttpHeaderValues.APPLICATION_OCTET_STREAM);
        HttpUtil.setContentLength(response, region.count());
        ctx.write(response);
        if (request.method().equals(HttpMethod.HEAD)) {
            region.release();
        } else {
            ctx.write(region);
        }
        // Each waiting response holds a file open, so a client that does not read may not go on asking.
        ctx.channel().config().setAutoRead(false);
        ChannelFuture sent = ctx.writeAndFlush(LastHttpContent.EMPTY_LAST_CONTENT);
        lastResponse = sent;
        sent.addListener(_ -> ctx.channel().config().setAutoRead(sent == lastResponse));
        sent.addListener(
                HttpUtil.isKeepAlive(request) ? ChannelFutureListener.CLOSE_ON_FAILURE : ChannelFutureListener.CLOSE);
    }

    private void refuse(ChannelHandlerContext ctx, HttpResponseStatus status) {
        HttpResponse response = new DefaultFullHttpResponse(HttpVersion.HTTP_1_1, status);
        HttpUtil.setContentLength(response, 0);
        HttpUtil.setKeepAlive(response, false);
        lastResponse = ctx.writeAndFlush(response).addListener(ChannelFutureListener.CLOSE);
    }

    @Override
    public void userEventTriggered(ChannelHandlerContext ctx, Object event) {
        if (event instanceof ChannelInputShutdownEvent) {
            (lastResponse == null ? ctx.newSucceededFuture() : lastResponse).addListener(ChannelFutureListener.CLOSE);
        }
    }

    @Override
    public void exceptionCaught(ChannelHandlerContext ctx, Throwable cause) {
        ctx.close();
    }
}
