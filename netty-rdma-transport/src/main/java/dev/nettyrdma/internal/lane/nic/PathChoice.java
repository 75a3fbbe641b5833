package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.os.Numa;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import dev.nettyrdma.internal.verbs.Gid;
import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.internal.verbs.Inventory.DeviceInfo;
import dev.nettyrdma.internal.verbs.PortInfo;
import dev.nettyrdma.internal.verbs.PortInfo.GidEntry;
import dev.nettyrdma.internal.verbs.PortInfo.GidType;
import java.net.InetAddress;
import java.util.ArrayList;
import java.util.Collections;
import java.util.Comparator;
import java.util.HashSet;
import java.util.IdentityHashMap;
import java.util.List;
import java.util.Set;
import java.util.function.Function;
import java.util.function.Predicate;
import java.util.function.ToLongFunction;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** Chooses the device, port and GID of a new link. It works on plain data and calls nothing native. */
public final class PathChoice {
    /** An address handle names its source GID in one byte. */
    private static final int MAX_GID_INDEX = 255;
    /** A /24, mapped into IPv6. */
    private static final int IPV4_SUBNET_BITS = 120;

    /** One way out of this machine, and why it ranks where it does. */
    public record Path(DeviceInfo device, PortInfo port, GidEntry gid, String why) {
        /** Names the device and its port, as the settings do. */
        public String name() {
            return device.name() + ":" + port.number();
        }

        @Override
        public String toString() {
            return device.name() + " port " + port.number() + " GID " + gid.index() + " (" + gid.gid() + ", "
                    + gid.type().label() + ")";
        }
    }

    private final Settings settings;
    private final RailList rails;
    private final Function<DeviceInfo, @Nullable String> whyUnusable;
    private @Nullable Gid local;
    private @Nullable GidEntry peer;
    private List<Gid> peerPorts = List.of();
    private ToLongFunction<Path> sinceFailureNs = _ -> Long.MAX_VALUE;
    private int loop;
    private int numaNode = Numa.UNKNOWN;

    /** {@code whyUnusable} says why the lane cannot use a device, or returns null. */
    public PathChoice(Settings settings, Function<DeviceInfo, @Nullable String> whyUnusable) {
        this.settings = settings;
        rails = RailList.of(settings);
        this.whyUnusable = whyUnusable;
    }

    /** Prefers the RoCEv2 GID of the wireup socket's address. */
    public PathChoice from(InetAddress localAddress) {
        local = Gid.of(localAddress);
        return this;
    }

    /** Allows only GIDs that can reach the peer's, and prefers the nearest. */
    public PathChoice to(Gid gid, GidType type) {
        peer = new GidEntry(0, gid, type);
        return near(List.of(gid));
    }

    /** Prefers a GID in the subnet of one of these. */
    public PathChoice near(List<Gid> ports) {
        peerPorts = ports;
        return this;
    }

    /** Among equally good ports, prefers those of a NUMA node, and gives each loop the next. */
    public PathChoice spreading(int loopNumber, int node) {
        loop = loopNumber;
        numaNode = node;
        return this;
    }

    /** Puts paths that failed lately at the back, the latest last. */
    public PathChoice avoiding(ToLongFunction<Path> sinceFailureNs) {
        this.sinceFailureNs = sinceFailureNs;
        return this;
    }

    /**
     * Returns the best path of each usable port, the best first.
     *
     * @throws LaneException with every device's reason, if there is none
     */
    public List<Path> rank(Inventory inventory) throws LaneException {
        if (inventory.problem() != null) {
            Reason lasting = inventory.hasLibrary() ? Reason.NO_DEVICE : Reason.NO_LIBRARY;
            throw new LaneException(inventory.mayPass() ? Reason.SETUP : lasting, inventory.problem());
        }
        Refusals refusals = new Refusals();
        List<Path> paths = new ArrayList<>();
        String wanted = NicSettings.deviceName(settings);
        if (!wanted.isEmpty() && !rails.names().isEmpty()) {
            throw new LaneException(
                    Reason.NO_DEVICE,
                    origin(NicSettings.DEVICE) + " and " + origin(NicSettings.RAILS)
                            + " both name devices; set only one of them");
        }
        Predicate<String> named = name -> wanted.isEmpty() ? rails.allows(name) : wanted.equalsIgnoreCase(name);
        inventory.unusable().forEach((name, why) -> {
            if (named.test(name)) {
                refusals.add(Reason.SETUP, name + ": " + why);
            }
        });
        for (DeviceInfo device : inventory.devices()) {
            if (named.test(device.name())) {
                collect(device, paths, refusals);
            }
        }
        if (paths.isEmpty()) {
            if (refusals.texts.isEmpty()) {
                List<String> names = Stream.concat(
                                inventory.devices().stream().map(DeviceInfo::name),
                                inventory.unusable().keySet().stream())
                        .toList();
                // It may be back: a device leaves the list while it is reset.
                refusals.add(
                        Reason.PORT_DOWN,
                        "no device is named " + (wanted.isEmpty() ? rails : wanted)
                                + change(wanted.isEmpty() ? NicSettings.RAILS : NicSettings.DEVICE) + " to one of "
                                + names);
            }
            throw new LaneException(refusals.reason, String.join("; ", refusals.texts));
        }
        Comparator<Path> bestFirst = bestFirst();
        paths.sort(bestFirst);
        Set<String> seen = new HashSet<>();
        paths.removeIf(path -> !seen.add(path.name()));
        Path best = paths.getFirst();
        int equal = (int) paths.stream()
                .takeWhile(path -> bestFirst.compare(path, best) == 0)
                .count();
        Collections.rotate(paths.subList(0, equal), -loop);
        return paths;
    }

    private void collect(DeviceInfo device, List<Path> paths, Refusals refusals) throws LaneException {
        String unfit = whyUnusable.apply(device);
        if (unfit != null) {
            refusals.add(Reason.NO_DEVICE, device.name() + " " + unfit);
            return;
        }
        int wanted = NicSettings.port(settings);
        List<PortInfo> ports = device.ports().stream()
                .filter(port -> wanted == Syntax.AUTO || wanted == port.number())
                .filter(port -> rails.allows(device.name(), port.number()))
                .toList();
        if (ports.isEmpty() && !rails.names().isEmpty()) {
            refusals.add(
                    Reason.NO_DEVICE,
                    device.name() + " has no such port as " + origin(NicSettings.RAILS) + " names"
                            + change(NicSettings.RAILS));
        } else if (ports.isEmpty()) {
            Setting<?> source = settings.get(NicSettings.PORT) == wanted ? NicSettings.PORT : NicSettings.DEVICE;
            refusals.add(Reason.NO_DEVICE, device.name() + " has no port " + wanted + change(source));
        }
        for (PortInfo port : ports) {
            collect(device, port, paths, refusals);
        }
    }

    private void collect(DeviceInfo device, PortInfo port, List<Path> paths, Refusals refusals) {
        String name = device.name() + " port " + port.number();
        int wanted = settings.get(NicSettings.GID_INDEX);
        List<GidEntry> gids = port.gids().stream()
                .filter(gid -> wanted == Syntax.AUTO ? gid.index() <= MAX_GID_INDEX : gid.index() == wanted)
                .toList();
        if (!port.active()) {
            refusals.add(
                    Reason.PORT_DOWN,
                    name + " is " + port.state() + ", not active; check the cable, the switch and 'rdma link'");
        } else if (gids.isEmpty() && wanted != Syntax.AUTO) {
            List<Integer> indexes = port.gids().stream().map(GidEntry::index).toList();
            refusals.add(
                    Reason.SETUP,
                    name + " has no GID " + wanted + change(NicSettings.GID_INDEX) + " to one of " + indexes);
        } else if (gids.isEmpty()) {
            refusals.add(
                    Reason.PORT_DOWN,
                    name + " has no GID in this network namespace; give its network interface an IP address here");
        } else if (!device.limits().isEfa() && NicSettings.partitionIndex(settings, port) < 0) {
            refusals.add(
                    Reason.SETUP,
                    name + " is not in the partition " + settings.print(NicSettings.PKEY) + change(NicSettings.PKEY)
                            + " to one of "
                            + port.partitionKeys().stream()
                                    .filter(key -> key != 0)
                                    .map(NicSettings.PKEY.syntax()::print)
                                    .toList());
        } else if (peer != null && gids.stream().noneMatch(this::reachesPeer)) {
            String theirs = peer.type().label() + " GID " + peer.gid();
            refusals.add(
                    Reason.SETUP,
                    name + " has no GID of the same kind as the peer's " + theirs + "; set "
                            + NicSettings.DEVICE.property() + " and " + NicSettings.GID_INDEX.property()
                            + " alike on both ends");
        } else {
            gids.stream().filter(this::reachesPeer).forEach(gid -> paths.add(new Path(device, port, gid, why(gid))));
        }
    }

    private boolean reachesPeer(GidEntry gid) {
        return peer == null
                || (gid.type() == peer.type()
                        && (gid.type() != GidType.ROCE_V2
                                || gid.gid().isIpv4() == peer.gid().isIpv4()));
    }

    private boolean isSocketAddress(GidEntry gid) {
        return gid.type() == GidType.ROCE_V2 && gid.gid().equals(local);
    }

    private Comparator<Path> bestFirst() {
        // Read once, or the order would change while it is sorted.
        IdentityHashMap<Path, Long> failures = new IdentityHashMap<>();
        return Comparator.<Path>comparingLong(path -> failures.computeIfAbsent(path, sinceFailureNs::applyAsLong))
                .thenComparing(path -> isSocketAddress(path.gid))
                .thenComparing(path -> path.gid.type() != GidType.ROCE_V1)
                .thenComparingInt(this::nearness)
                .thenComparing(path ->
                        path.gid.type() == GidType.INFINIBAND || !path.gid.gid().isLinkLocal())
                .thenComparingInt(path -> path.port.megabitsPerSecond())
                .thenComparing(path -> path.gid.gid().isIpv4())
                .thenComparing(path -> numaNode != Numa.UNKNOWN && path.device.numaNode() == numaNode)
                .reversed();
    }

    /** The bits that name a host within its subnet do not count, or they would keep the loops from spreading. */
    int nearness(Path path) {
        int subnetBits = path.gid.gid().isIpv4() ? IPV4_SUBNET_BITS : Long.SIZE;
        return peerPorts.stream()
                .mapToInt(gid -> Math.min(subnetBits, path.gid.gid().commonPrefixBits(gid)))
                .max()
                .orElse(0);
    }

    private String why(GidEntry gid) {
        if (isSocketAddress(gid)) {
            return "it is the RoCEv2 GID of the socket's local address";
        }
        if (settings.get(NicSettings.GID_INDEX) != Syntax.AUTO) {
            return NicSettings.GID_INDEX.property() + " names it";
        }
        return settings.get(NicSettings.DEVICE).isEmpty()
                ? "it is the best active port"
                : "it is the best active port of the device that " + NicSettings.DEVICE.property() + " names";
    }

    boolean hasFailed(Path path) {
        return sinceFailureNs.applyAsLong(path) != Long.MAX_VALUE;
    }

    private String origin(Setting<?> setting) {
        return setting.property() + "=" + settings.print(setting) + " (from " + settings.source(setting) + ")";
    }

    private static String change(Setting<?> setting) {
        return "; change " + setting.property();
    }

    private static final class Refusals {
        final List<String> texts = new ArrayList<>();
        Reason reason = Reason.NO_DEVICE;

        /** One cause that may pass makes the whole worth retrying. */
        void add(Reason why, String text) {
            texts.add(text);
            if (!reason.retryable()) {
                reason = why;
            }
        }
    }
}
