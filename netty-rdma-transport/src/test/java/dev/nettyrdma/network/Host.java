package dev.nettyrdma.network;

import dev.nettyrdma.testing.Namespace;
import dev.nettyrdma.testing.Peer;
import java.io.IOException;
import java.net.InetSocketAddress;
import java.util.List;
import java.util.concurrent.atomic.AtomicInteger;

/** A far end in namespaces of its own, joined to this one by a veth pair. */
final class Host implements AutoCloseable {
    private static final AtomicInteger LAST = new AtomicInteger();

    final Peer peer;
    /** This process's address on the pair. */
    final String near;

    final String address;
    final String address6;

    Host(String... settings) throws Exception {
        this(Namespace.unshare("", "exec"), settings);
    }

    Host(List<String> wrapper, String... settings) throws Exception {
        int n = LAST.incrementAndGet();
        near = "10.77." + n + ".1";
        address = "10.77." + n + ".2";
        address6 = "fd77:" + n + "::2";
        peer = Peer.inItsOwnProcess(wrapper, List.of(settings));
        peer.tell("ping");
        peer.report();
        Namespace.ip(
                ProcessHandle.current(),
                "link add name near" + n + " type veth peer name far netns "
                        + peer.process().pid(),
                "address add " + near + "/24 dev near" + n,
                "address add fd77:" + n + "::1/64 dev near" + n + " nodad",
                "link set near" + n + " up");
        run("ip address add " + address + "/24 dev far; ip address add " + address6
                + "/64 dev far nodad; ip link set far up; ip route add default via " + near);
    }

    static String here(String script) throws Exception {
        return Namespace.run(ProcessHandle.current(), script);
    }

    /** Replaces the nftables rules of this namespace. */
    static void rules(String chains) throws Exception {
        here("nft flush ruleset; nft -f - <<END\ntable inet test {\n" + chains + "\n}\nEND");
    }

    String run(String script) throws Exception {
        return Namespace.run(peer.process().toHandle(), script);
    }

    InetSocketAddress listenAndEcho(String words) throws Exception {
        return new InetSocketAddress(address, peer.listen("echo " + words).getPort());
    }

    InetSocketAddress listenAndEcho() throws Exception {
        return listenAndEcho("host=::");
    }

    @Override
    public void close() throws IOException {
        peer.close();
    }
}
