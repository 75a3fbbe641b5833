package dev.nettyrdma;

import dev.nettyrdma.Rdma.DoorbellType;
import dev.nettyrdma.internal.lane.nic.NicSettings;
import dev.nettyrdma.internal.lane.nic.NicSizes;
import dev.nettyrdma.internal.lane.nic.PathChoice;
import dev.nettyrdma.internal.lane.shm.ShmLane;
import dev.nettyrdma.internal.lane.tcp.SocketSettings;
import dev.nettyrdma.internal.link.ConnectionSettings;
import dev.nettyrdma.internal.memory.PinnedBudget;
import dev.nettyrdma.internal.os.MemoryLock;
import dev.nettyrdma.internal.runtime.RdmaRuntime;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Sources;
import dev.nettyrdma.internal.settings.Syntax;
import dev.nettyrdma.internal.verbs.Doorbell;
import dev.nettyrdma.internal.verbs.Inventory;
import dev.nettyrdma.internal.verbs.Library;
import dev.nettyrdma.internal.verbs.PortInfo;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Collections;
import java.util.EnumMap;
import java.util.HexFormat;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Stream;
import org.jspecify.annotations.Nullable;

/** One look at the machine, for {@link Rdma}. The keys of its facts are public: add, but never rename. */
final class Diagnosis {
    /** Why a lane cannot be built or, if it can and uses an adapter, the path that it would take. */
    record Check(@Nullable Throwable cause, PathChoice.@Nullable Path path) {}

    private final PinnedBudget budget = RdmaRuntime.get().pinnedBudget();
    private final Settings settings;
    private final List<String> warnings = new ArrayList<>();
    private final Map<Setting<?>, IllegalArgumentException> refused = new LinkedHashMap<>();
    private final Map<Lane, Check> checks = new EnumMap<>(Lane.class);
    private @Nullable Inventory inventory;

    Diagnosis(Settings settings) {
        this.settings = settings;
        Sources.scan(RdmaRuntime.SETTINGS).forEach(warning -> warnings.add("ignoring " + warning));
        for (Setting<?> setting : RdmaRuntime.SETTINGS) {
            try {
                settings.get(setting);
            } catch (IllegalArgumentException e) {
                refused.put(setting, e);
                warnings.add(String.valueOf(e.getMessage()));
            }
        }
    }

    static DoorbellType doorbellType(String device) {

        return RdmaRuntime.get().devices().doorbell(device).type();
    }

    Check check(Lane lane) {
        return checks.computeIfAbsent(lane, this::probe);
    }

    Map<String, Object> facts() {
        return new Facts()
                .add("available", refused.isEmpty())
                .add("summary", summary())
                .add(
                        "lanes",
                        refused.isEmpty()
                                ? Stream.of(Lane.values()).map(this::lane).toList()
                                : List.of())
                .add(
                        "libraries",
                        Stream.of(Library.values()).map(Diagnosis::library).toList())
                .add("devices", devices())
                .add("deviceProblem", inventory().problem())
                .add("memory", memory())
                .add(
                        "settings",
                        RdmaRuntime.SETTINGS.stream().map(this::setting).toList())
                .add("warnings", List.copyOf(warnings))
                .done();
    }

    private Check probe(Lane lane) {
        if (!refused.isEmpty()) {
            // No event loop can be made until the value is mended.
            return new Check(refused.values().iterator().next(), null);
        }
        try {
            return switch (lane) {
                case SHM -> new Check(ShmLane.unavailabilityCause(), null);
                case RC, SRD -> withinBudget(RdmaRuntime.get().nicLane(lane).choose(inventory(), settings));
                case TCP, PLAIN -> new Check(null, null);
            };
        } catch (IOException e) {
            return new Check(e, null);
        }
    }

    private Check withinBudget(PathChoice.Path path) throws IOException {
        long budgetBytes = budget.limitBytesWith(settings);
        int any = Integer.MAX_VALUE;
        long neededBytes = NicSizes.fit(settings, budgetBytes, any, any, any).firstBytes();
        if (neededBytes > budgetBytes) {
            throw budgetBytes == MemoryLock.limitBytes()
                    ? budget.overMemlock(neededBytes)
                    : new IOException("each loop needs to pin " + Syntax.printSize(neededBytes) + ", but the budget is "
                            + Syntax.printSize(budgetBytes) + "; raise " + PinnedBudget.PINNED_MEMORY.property());
        }
        return new Check(null, path);
    }

    private Inventory inventory() {
        if (inventory == null) {
            inventory = RdmaRuntime.get().devices().scan();
        }
        return inventory;
    }

    private String summary() {
        if (!refused.isEmpty()) {
            return "The transport will not start: "
                    + refused.values().iterator().next().getMessage();
        }
        List<Lane> usable = settings.get(ConnectionSettings.LANES).stream()
                .filter(lane -> check(lane).cause() == null)
                .toList();
        return "At best, a connection uses " + first(usable.stream()) + " within this host, and "
                + first(usable.stream().filter(lane -> lane != Lane.SHM)) + " to another host.";
    }

    private static String first(Stream<Lane> lanes) {
        return lanes.findFirst().map(Lane::label).orElse("no lane");
    }

    private Map<String, Object> lane(Lane lane) {
        Check check = check(lane);
        boolean allowed = lane == Lane.PLAIN
                ? settings.get(SocketSettings.ACCEPT_PLAIN)
                : settings.get(ConnectionSettings.LANES).contains(lane);
        String excluded = lane == Lane.PLAIN
                ? SocketSettings.ACCEPT_PLAIN.property() + " is false"
                : ConnectionSettings.LANES.property() + " leaves it out";
        PathChoice.Path path = check.path();
        String detail = switch (lane) {
            case SHM -> "for peers on this host, in this network namespace";
            case RC, SRD -> path == null ? null : path + ", because " + path.why();
            case TCP -> "for peers that have no better lane";
            case PLAIN -> "for ordinary TCP programs";
        };
        return new Facts()
                .add("lane", lane.label())
                .add("available", check.cause() == null)
                .add("allowed", allowed)
                .add("reason", check.cause() != null ? check.cause().getMessage() : allowed ? null : excluded)
                .add("detail", check.cause() == null ? detail : null)
                .done();
    }

    private static Map<String, Object> library(Library library) {
        return new Facts()
                .add("name", library.soname())
                .add("problem", library.problem())
                .done();
    }

    private List<Map<String, Object>> devices() {
        List<Map<String, Object>> devices = new ArrayList<>();
        inventory().devices().forEach(device -> devices.add(device(device)));
        inventory()
                .unusable()
                .forEach((name, why) -> devices.add(
                        new Facts().add("name", name).add("problem", why).done()));
        return List.copyOf(devices);
    }

    private Map<String, Object> device(Inventory.DeviceInfo device) {
        Facts facts = new Facts()
                .add("name", device.name())
                .add("vendorId", "0x" + Integer.toHexString(device.limits().vendorId()))
                .add("guid", HexFormat.of().toHexDigits(device.limits().guid()))
                .add("firmware", device.limits().firmware());
        Doorbell doorbell = RdmaRuntime.get().devices().doorbell(device.name());
        if (doorbell.type() != DoorbellType.NOT_MLX5) {
            facts.add("doorbell", doorbell.label()).add("doorbellDetail", doorbell.detail());
        }
        return facts.add("ports", device.ports().stream().map(this::port).toList())
                .done();
    }

    private Map<String, Object> port(PortInfo port) {
        int partition = refused.containsKey(NicSettings.PKEY) ? -1 : NicSettings.partitionIndex(settings, port);
        return new Facts()
                .add("port", port.number())
                .add("state", port.state())
                .add("linkLayer", port.linkLayer())
                .add("megabitsPerSecond", port.megabitsPerSecond())
                .add("mtuBytes", port.mtuBytes())
                .add("pkeyIndex", partition < 0 ? null : partition)
                .add("gids", port.gids().stream().map(gid -> gid(port, gid)).toList())
                .done();
    }

    private Map<String, Object> gid(PortInfo port, PortInfo.GidEntry gid) {
        Facts facts = new Facts()
                .add("index", gid.index())
                .add("type", gid.type().label())
                .add("gid", gid.gid().toString());
        for (Lane lane : List.of(Lane.RC, Lane.SRD)) {
            PathChoice.Path path = check(lane).path();
            if (path != null && path.port().equals(port) && path.gid().equals(gid)) {
                facts.add("chosenFor", lane.label());
            }
        }
        return facts.done();
    }

    private Map<String, Object> memory() {
        long memlockBytes = MemoryLock.rlimitBytes();
        return new Facts()
                .add("memlockBytes", memlockBytes == MemoryLock.UNLIMITED ? null : memlockBytes)
                .add("capIpcLock", MemoryLock.limitBytes() > memlockBytes)
                .add(
                        "budgetBytes",
                        refused.containsKey(PinnedBudget.PINNED_MEMORY) ? null : budget.limitBytesWith(settings))
                .add("pinnedBytes", budget.pinnedBytes())
                .done();
    }

    private Map<String, Object> setting(Setting<?> setting) {
        IllegalArgumentException refusal = refused.get(setting);
        return new Facts()
                .add("name", setting.name())
                .add("value", refusal == null ? settings.print(setting) : null)
                .add("source", settings.source(setting))
                .add("problem", refusal == null ? null : refusal.getMessage())
                .done();
    }

    /** Builds an ordered map that leaves out what is null or empty text. */
    private static final class Facts {
        private final Map<String, Object> map = new LinkedHashMap<>();

        Facts add(String key, @Nullable Object value) {
            if (value != null && !value.equals("")) {
                map.put(key, value);
            }
            return this;
        }

        Map<String, Object> done() {
            return Collections.unmodifiableMap(map);
        }
    }
}
