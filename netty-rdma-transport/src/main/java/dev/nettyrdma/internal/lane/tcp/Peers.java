package dev.nettyrdma.internal.lane.tcp;

import dev.nettyrdma.internal.settings.Syntax;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.Locale;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The addresses that a client sends its hello to. It speaks plain TCP to all others. */
public final class Peers {
    /** Values stay as they were typed, once they are known to parse. */
    public static final Syntax<String> SYNTAX = new Syntax<>(
            "all, none, or a list of IP addresses or CIDR blocks with optional ports, such as"
                    + " 10.0.0.0/8, 192.168.1.7:9000, 10.1.0.0/16:9000-9010, [fd00::]/8:50051 or *:9000",
            text -> {
                Syntax.require(!parse(text).isEmpty());
                return text;
            },
            text -> text);

    /** An IPv6 address needs brackets only to tell it from a port that follows it directly. */
    private static final Pattern BLOCK =
            Pattern.compile("(?:(\\*)|\\[([0-9a-f:.]+)]|(\\d+(?:\\.\\d+){3})|([0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*)(?=/|$))"
                    + "(?:/(\\d{1,3}))?(?::(\\d{1,5})(?:-(\\d{1,5}))?)?");

    private static final int MAX_PORT = 65535;

    private Peers() {}

    public static boolean contains(String peers, InetSocketAddress address) {
        return peers.equals("all") || parse(peers).stream().anyMatch(block -> block.contains(address));
    }

    private static List<Block> parse(String text) {
        return Syntax.items(text.toLowerCase(Locale.ROOT)).stream()
                .map(Peers::parseBlock)
                .toList();
    }

    private static Block parseBlock(String item) {
        if (item.equals("all") || item.equals("none")) {
            return new Block(new byte[0], 0, 0, item.equals("all") ? MAX_PORT : -1);
        }
        Matcher parts = BLOCK.matcher(item);
        Syntax.require(parts.matches());
        byte[] network = new byte[0];
        for (int group = 2; group <= 4; group++) {
            network = parts.group(group) == null
                    ? network
                    : InetAddress.ofLiteral(parts.group(group)).getAddress();
        }
        int bits = parts.group(5) == null ? 8 * network.length : Integer.parseInt(parts.group(5));
        int firstPort = parts.group(6) == null ? 0 : Integer.parseInt(parts.group(6));
        int lastPort = parts.group(6) == null ? MAX_PORT : firstPort;
        lastPort = parts.group(7) == null ? lastPort : Integer.parseInt(parts.group(7));
        Syntax.require(bits <= 8 * network.length && firstPort <= lastPort && lastPort <= MAX_PORT);
        return new Block(network, bits, firstPort, lastPort);
    }

    /** An empty network stands for any address. */
    @SuppressWarnings("ArrayRecordComponent") // Never compared or shared.
    private record Block(byte[] network, int bits, int firstPort, int lastPort) {
        boolean contains(InetSocketAddress peer) {
            byte[] address = peer.getAddress().getAddress();
            if (peer.getPort() < firstPort || peer.getPort() > lastPort) {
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
