package dev.nettyrdma.examples.files;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.nettyrdma.examples.cli.ClientCommand;
import dev.nettyrdma.examples.cli.ServerCommand;
import dev.nettyrdma.examples.net.Node;
import io.netty.channel.Channel;
import io.netty.channel.ChannelHandler;
import io.netty.channel.ChannelInitializer;
import io.netty.handler.codec.http.DefaultFullHttpRequest;
import io.netty.handler.codec.http.HttpClientCodec;
import io.netty.handler.codec.http.HttpHeaderNames;
import io.netty.handler.codec.http.HttpMethod;
import io.netty.handler.codec.http.HttpRequest;
import io.netty.handler.codec.http.HttpServerCodec;
import io.netty.handler.codec.http.HttpVersion;
import java.io.IOException;
import java.io.PrintWriter;
import java.net.InetSocketAddress;
import java.net.URLEncoder;
import java.nio.file.Files;
import java.nio.file.Path;
import picocli.CommandLine.Command;
import picocli.CommandLine.Option;

@Command(
        name = "files",
        description = "Files over HTTP, sent as FileRegions.",
        subcommands = {FilesCommand.Server.class, FilesCommand.Get.class})
@SuppressWarnings("NullAway.Init") // picocli fills the fields
public final class FilesCommand {
    private FilesCommand() {}

    @Command(name = "server", description = "Serves the files under a directory, until Ctrl-C.")
    static final class Server extends ServerCommand {
        @Option(names = "--dir", required = true, paramLabel = "DIRECTORY", description = "What to serve.")
        Path directory;

        @Override
        public Integer call() throws IOException, InterruptedException {
            if (!Files.isDirectory(directory)) {
                throw new IOException("'" + directory + "' is not a directory");
            }
            directory = directory.toRealPath();
            return super.call();
        }

        @Override
        protected ChannelHandler newHandler() {
            return new ChannelInitializer<>() {
                @Override
                protected void initChannel(Channel channel) {
                    channel.pipeline().addLast(new HttpServerCodec(), new FileHandler(directory));
                }
            };
        }
    }

    @Command(name = "get", description = "Fetches a file, and prints its length, digest and lane.")
    static final class Get extends ClientCommand {
        @Option(
                names = "--file",
                required = true,
                paramLabel = "NAME",
                description = "A file in the server's directory.")
        String file;

        @Option(names = "--framed", description = "Have it sent by a custom FileRegion, after 8 bytes of length.")
        boolean framed;

        @Override
        protected void run(Node node, InetSocketAddress server, PrintWriter out)
                throws IOException, InterruptedException {
            Download download = new Download();
            Channel channel = node.connect(server, download);
            channel.pipeline().addFirst(new HttpClientCodec());

            String uri = "/" + URLEncoder.encode(file, UTF_8).replace("+", "%20") + (framed ? "?framed" : "");
            HttpRequest request = new DefaultFullHttpRequest(HttpVersion.HTTP_1_1, HttpMethod.GET, uri);
            request.headers().set(HttpHeaderNames.HOST, Node.format(server));
            channel.writeAndFlush(request);
            out.println(download.progress.await() + " on lane " + Node.laneOf(channel));
        }
    }
}
