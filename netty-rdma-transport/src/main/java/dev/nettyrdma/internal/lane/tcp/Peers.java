package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.settings.Syntax;
import java.net.Inet4Address;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import java.util.stream.Stream;

/**
 * The addresses that are known to run netty-rdma. A client sends its hello only to these, and speaks plain TCP to all
 * others. With the word {@code auto} among them, it then looks for netty-rdma aside.
 */
public final class Peers {
    private static final String AUTO = "auto";

    /** Checks that the text parses, and keeps it as it was typed. */
    public static final Syntax<String> SYNTAX = new Syntax<>(
            "auto, all, none, or a list of auto and IP addresses or CIDR blocks (no host names but localhost) with optional ports, such as"
                    + " 10.0.0.0/8, 192.168.1.7:9000, 10.1.0.0/16:9000-9010, [fd00::]/8:50051 or *:9000",
            text -> {
                Syntax.require(text.equals(Peers.AUTO) || !parse(text).isEmpty());
                return text;
            },
            text -> text);

    /** A host, then an optional mask and optional ports. An IPv6 address needs brackets only directly before a port. */
    private static final Pattern BLOCK = Pattern.compile(
            "(?<host>\\*|(?=:)|\\[[0-9a-f:.]+]|\\d+(?:\\.\\d+){3}|[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*(?=/|$))"
                    + "(?:/(?<bits>\\d{1,3}))?(?::(?<first>\\d{1,5})(?:-(?<last>\\d{1,5}))?)?");

    /** Text such as ::1:9000, which is a valid IPv6 address and also a shorter address with a port. */
    private static final Pattern AMBIGUOUS = Pattern.compile("([0-9a-f:]*::[0-9a-f:]*[0-9a-f]):(\\d{1,4})");

    private static final byte[] ANY_ADDRESS = {};
    private static final int MAX_PORT = 65535;

    private Peers() {}

    public static boolean isAuto(String peers) {
        return peers.equals(AUTO)
                || (!peers.equals("all") && Syntax.items(peers).stream().anyMatch(AUTO::equalsIgnoreCase));
    }

    public static boolean contains(String peers, InetSocketAddress address) {
        if (peers.equals("all") || peers.equals(AUTO)) {
            return peers.equals("all");
        }
        // A connect to the wildcard address reaches this host's loopback.
        InetAddress host = address.getAddress().isAnyLocalAddress()
                ? InetAddress.ofLiteral(address.getAddress() instanceof Inet4Address ? "127.0.0.1" : "::1")
                : address.getAddress();
        return parse(peers).stream().anyMatch(block -> block.contains(host.getAddress(), address.getPort()));
    }

    private static List<Block> parse(String text) {
        return Syntax.items(text.toLowerCase(Locale.ROOT)).stream()
                .flatMap(Peers::meanings)
                .map(Peers::parseBlock)
                .toList();
    }

    /** Spells out an item that stands for two blocks. */
    private static Stream<String> meanings(String item) {
        if (item.equals("localhost") || item.startsWith("localhost:")) {
            return Stream.of(item.replace("localhost", "127.0.0.0/8"), item.replace("localhost", "[::1]"));
        }
        Matcher ambiguous = AMBIGUOUS.matcher(item);
        return ambiguous.matches() ? Stream.of(item, ambiguous.replaceFirst("[$1]:$2")) : Stream.of(item);
    }

    private static Block parseBlock(String item) {
        if (item.equals("all") || item.equals("none") || item.equals(AUTO)) {
            return new Block(ANY_ADDRESS, 0, 0, item.equals("all") ? MAX_PORT : -1);
        }
        Matcher parts = BLOCK.matcher(item);
        Syntax.require(parts.matches());
        byte[] network = ANY_ADDRESS;
        if (!parts.group("host").matches("\\*?")) {
            InetAddress host = InetAddress.ofLiteral(parts.group("host").replaceAll("[\\[\\]]", ""));
            // 0.0.0.0 and :: mean any address, as they do when a server binds.
            network = host.isAnyLocalAddress() && parts.group("bits") == null ? ANY_ADDRESS : host.getAddress();
        }
        int bits = number(parts, "bits", 8 * network.length);
        int firstPort = number(parts, "first", 0);
        // Port 0 likewise means any port.
        int lastPort = number(parts, "last", firstPort == 0 ? MAX_PORT : firstPort);
        Syntax.require(bits <= 8 * network.length && firstPort <= lastPort && lastPort <= MAX_PORT);
        return new Block(network, bits, firstPort, lastPort);
    }

    private static int number(Matcher parts, String group, int ifAbsent) {
        return parts.group(group) == null ? ifAbsent : Integer.parseInt(parts.group(group));
    }

    /** An empty network stands for any address. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared or shared.
    private record Block(byte[] network, int bits, int firstPort, int lastPort) {
        boolean contains(byte[] address, int port) {
            if (port < firstPort || port > lastPort) {
                return false;
            }
            if (network.length != 0 && network.length != address.length) {
                return false;
            }
            for (int bit = 0; bit < bits; bit++) {
                if (((network[bit / 8] ^ address[bit / 8]) & (0x80 >> bit % 8)) != 0) {
                    return false;
                }
            }
            return true;
        }
    }
}
