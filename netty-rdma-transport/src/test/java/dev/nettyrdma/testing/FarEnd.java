package dev.nettyrdma.testing;

import static java.nio.charset.StandardCharsets.UTF_8;

import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import io.netty.bootstrap.Bootstrap;
import io.netty.bootstrap.ServerBootstrap;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.EventLoopGroup;
import io.netty.channel.unix.UnixChannelOption;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.Consumer;

/** A server that obeys lines of text and reports in lines, so that it can run in this process or in another. */
public final class FarEnd {
    private final EventLoopGroup group;
    private final Consumer<String> report;
    private Channel listener;
    private volatile Channel child;

    FarEnd(List<String> settings, Consumer<String> report) {
        group = Rig.group(settings);
        this.report = report;
    }

    /** The arguments are settings. It ends with its standard input, so it cannot outlive its test. */
    public static void main(String[] settings) throws Exception {
        LeakCheck.collect();
        Consumer<String> report = line -> System.out.println(Peer.MARK + line);
        FarEnd farEnd = new FarEnd(List.of(settings), report);
        BufferedReader commands = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        for (String line = commands.readLine(); line != null; line = commands.readLine()) {
            if (line.equals("stop")) {
                farEnd.stop();
                report.accept(Peer.STOPPED + LeakCheck.collect().size());
            } else if (line.startsWith("start ")) {
                farEnd = new FarEnd(List.of(line.substring("start ".length()).split(" ", -1)), report);
            } else {
                farEnd.obey(line);
            }
        }
        farEnd.stop();
        System.exit(LeakCheck.collect().isEmpty() ? 0 : 1);
    }

    void obey(String line) throws Exception {
        List<String> words = List.of(line.split(" ", -1));
        switch (words.getFirst()) {
            case "echo" -> listen(words, channel -> channel.pipeline().addLast(new Echo()));
            case "deaf" -> listen(words, channel -> channel.config().setAutoRead(false));
            case "exchange" -> listen(words, channel -> exchange(channel, words));
            case "lastWords" -> listen(words, channel -> lastWords(channel, words));
            case "call" -> call(new InetSocketAddress(words.get(1), Integer.parseInt(words.get(2))));
            case "ping" -> report.accept("pong");
            case "accept" -> listener.config().setAutoRead(true);
            case "resume" -> {
                Await.until("a client has come", () -> child != null);
                child.config().setAutoRead(true);
            }
            default -> throw new IllegalArgumentException(line);
        }
    }

    void stop() throws InterruptedException {
        Await.result(group.shutdownGracefully(0, 0, TimeUnit.SECONDS));
    }

    /** Connects, and echoes what the server sends. */
    private void call(InetSocketAddress server) throws InterruptedException {
        new Bootstrap()
                .group(group)
                .channel(RdmaSocketChannel.class)
                .handler(new Echo())
                .connect(server)
                .sync();
    }

    private static String valueOf(String name, List<String> words, String byDefault) {
        return words.stream()
                .filter(word -> word.startsWith(name))
                .map(word -> word.substring(name.length()))
                .findFirst()
                .orElse(byDefault);
    }

    private void listen(List<String> words, Consumer<RdmaSocketChannel> setUp) throws InterruptedException {
        listener = new ServerBootstrap()
                .group(group)
                .channel(RdmaServerSocketChannel.class)
                .option(ChannelOption.AUTO_READ, !words.contains("late"))
                .childOption(ChannelOption.AUTO_READ, !words.contains("paused"))
                .childHandler(Rig.initializer(setUp))
                .option(UnixChannelOption.SO_REUSEPORT, words.contains("reusePort"))
                .bind(
                        valueOf("host=", words, Rig.serverAddress().getHostAddress()),
                        Integer.parseInt(valueOf("port=", words, "0")))
                .sync()
                .channel();
        report.accept(Integer.toString(((InetSocketAddress) listener.localAddress()).getPort()));
    }

    /** Words: seed, bytes to write, largest write. It checks the seed's traffic, and writes that of the next seed. */
    private void exchange(RdmaSocketChannel channel, List<String> words) {
        long seed = Long.parseLong(words.get(1));
        Checker checker = new Checker(new Traffic(seed));
        channel.config().setAllowHalfClosure(true);
        channel.pipeline().addLast(words.contains("keep") ? checker.keepingEverything() : checker);
        checker.ended.whenComplete(
                (bytes, failure) -> report.accept(failure != null ? failure.toString() : channel.lane() + " " + bytes));
        new Traffic(seed + 1)
                .write(channel, Long.parseLong(words.get(2)), Integer.parseInt(words.get(3)))
                .addListener(_ -> channel.shutdownOutput());
        child = channel;
    }

    /** Words: seed, bytes. It writes, closes, and ends the process as soon as the close future lets it. */
    private static void lastWords(RdmaSocketChannel channel, List<String> words) {
        int bytes = Integer.parseInt(words.get(2));
        channel.writeAndFlush(new Traffic(Long.parseLong(words.get(1))).buffer(channel.alloc(), 0, bytes))
                .addListener(_ -> channel.close());
        channel.closeFuture().addListener(_ -> Runtime.getRuntime().halt(0));
    }
}
