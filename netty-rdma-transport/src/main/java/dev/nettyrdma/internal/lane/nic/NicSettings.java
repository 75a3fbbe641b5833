package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.RailSettings;
import dev.nettyrdma.internal.settings.Setting;
import dev.nettyrdma.internal.settings.Settings;
import dev.nettyrdma.internal.settings.Syntax;
import dev.nettyrdma.internal.verbs.PortInfo;
import java.time.Duration;
import java.util.List;
import java.util.regex.Matcher;
import java.util.regex.Pattern;

/** The settings of the lanes that use an adapter. {@code auto} reads as {@link Syntax#AUTO}, or as an empty name. */
public final class NicSettings {
    private static final int MIN_MTU = 256;
    private static final int MAX_MTU = 4096;
    /** What Linux leaves in an Ethernet frame for the headers of RoCE. */
    private static final int ROCE_HEADER_BYTES = 96;

    private static final int PARTITION_BITS = 0x7fff;
    private static final int FULL_MEMBER = 0x8000;
    private static final Pattern DEVICE_FORM = Pattern.compile("=?([\\w.-]{1,64})(?::(\\d{1,3}))?");

    // Read from the channel's settings.
    /** A device's name, with a port after a colon if one was given. */
    public static final Setting<String> DEVICE = Setting.of(
            "device",
            new Syntax<>(
                    "auto, or a name with or without a port, such as mlx5_0 or mlx5_0:1; a list of devices goes in"
                            + " netty.rdma.rails, and an exclusion with ^ is not supported",
                    NicSettings::parseDevice,
                    device -> device.isEmpty() ? "auto" : device),
            "auto");

    /** A {@link RailList}, as text. */
    public static final Setting<String> RAILS = Setting.of(
            "rails", new Syntax<>(RailList.FORMS, text -> RailList.parse(text).toString(), text -> text), "auto");

    public static final Setting<Integer> PORT =
            Setting.of("port", Syntax.integer(1, 255).orAuto(Syntax.AUTO), "auto");
    public static final Setting<Integer> GID_INDEX =
            Setting.of("gidIndex", Syntax.integer(0, 255).orAuto(Syntax.AUTO), "auto");
    /** The partition key. Its top bit, which says whether membership is full, does not matter. */
    public static final Setting<Integer> PKEY = Setting.of(
            "pkey",
            new Syntax<>(
                    "auto, or a partition key from 0x0001 to 0xffff, with 0x before hexadecimal digits",
                    NicSettings::parsePartitionKey,
                    key -> key == Syntax.AUTO ? "auto" : "0x%04x".formatted(key)),
            "auto");
    /** The most payload in one RC packet, in bytes. */
    public static final Setting<Integer> MTU = Setting.of(
            "mtu",
            new Syntax<>(
                    "auto, 256, 512, 1024, 2048 or 4096; or an Ethernet MTU such as 1500 or 9000, which means the largest of those that fits",
                    NicSettings::parseMtu,
                    bytes -> bytes == Syntax.AUTO ? "auto" : bytes.toString()),
            "auto");
    /** The IP header's DSCP and ECN byte. */
    public static final Setting<Integer> TRAFFIC_CLASS = Setting.of("trafficClass", Syntax.integer(0, 255), "0");

    public static final Setting<Integer> SERVICE_LEVEL = Setting.of("serviceLevel", Syntax.integer(0, 15), "0");
    /** The adapter waits 4.096 us times two to this power for an acknowledgement; 0 is forever. */
    public static final Setting<Integer> RC_TIMEOUT = Setting.of("rcTimeout", Syntax.integer(0, 31), "16");
    /** Not 7, which Soft-RoCE takes as forever. */
    public static final Setting<Integer> RC_RETRY_COUNT = Setting.of("rcRetryCount", Syntax.integer(0, 7), "6");
    /** 7 is forever. */
    public static final Setting<Integer> RC_RNR_RETRY_COUNT = Setting.of("rcRnrRetryCount", Syntax.integer(0, 7), "7");
    /** The first RoCEv2 UDP source port; 0 leaves the ports to the driver. */
    public static final Setting<Integer> UDP_SPORT_BASE = Setting.of("udpSportBase", Syntax.integer(0, 65535), "0");
    /** Frames with at most this much payload go inside the work request, as far as the device allows. */
    public static final Setting<Integer> INLINE_THRESHOLD = Setting.of("inlineThreshold", Syntax.size(0, 960), "128");

    /** How long an SRD endpoint waits for the peer's control response before the lane fails. */
    public static final Setting<Duration> SRD_CONTROL_TIMEOUT =
            Setting.of("srd.controlTimeout", Syntax.duration("1ms", "1h"), "5s");

    // Read from the loop's settings. Pools and fragments shrink from these sizes to fit the pinned-memory budget.
    public static final Setting<Integer> SEND_POOL_SIZE =
            Setting.of("sendPoolSize", Syntax.size(32 << 10, 1 << 30), "4MiB");
    public static final Setting<Integer> RECEIVE_POOL_SIZE =
            Setting.of("receivePoolSize", Syntax.size(32 << 10, 1 << 30), "16MiB");
    /** The size of a registered buffer, and so of a frame with its header. */
    public static final Setting<Integer> FRAGMENT_SIZE =
            Setting.of("fragmentSize", Syntax.size(1 << 10, 1 << 20), "32KiB");
    /** The work requests that one RC link may have outstanding. */
    public static final Setting<Integer> SEND_QUEUE_DEPTH = Setting.of("sendQueueDepth", Syntax.integer(4, 4096), "64");

    /** The work requests that all SRD endpoints together may have outstanding, as the device allows. */
    public static final Setting<Integer> SRD_SEND_QUEUE_DEPTH =
            Setting.of("srd.sendQueueDepth", Syntax.integer(4, 4096), "512");
    /** The work requests that one link may post in its turn, while others wait. */
    public static final Setting<Integer> PENDING_QUOTA = Setting.of("pendingQuota", Syntax.integer(1, 1024), "4");

    /** Those that are read from the channel's settings. */
    static final List<Setting<?>> OF_LINK = List.of(
            RailSettings.QUEUE_PAIRS,
            RailSettings.RAIL_THRESHOLD,
            RailSettings.LATE_AFTER,
            RAILS,
            DEVICE,
            PORT,
            GID_INDEX,
            PKEY,
            MTU,
            TRAFFIC_CLASS,
            SERVICE_LEVEL,
            RC_TIMEOUT,
            RC_RETRY_COUNT,
            RC_RNR_RETRY_COUNT,
            UDP_SPORT_BASE,
            INLINE_THRESHOLD,
            SRD_CONTROL_TIMEOUT);

    public static final List<Setting<?>> ALL = List.of(
            DEVICE,
            RAILS,
            PORT,
            GID_INDEX,
            PKEY,
            MTU,
            TRAFFIC_CLASS,
            SERVICE_LEVEL,
            RC_TIMEOUT,
            RC_RETRY_COUNT,
            RC_RNR_RETRY_COUNT,
            UDP_SPORT_BASE,
            INLINE_THRESHOLD,
            SEND_POOL_SIZE,
            RECEIVE_POOL_SIZE,
            FRAGMENT_SIZE,
            SEND_QUEUE_DEPTH,
            PENDING_QUOTA,
            SRD_CONTROL_TIMEOUT,
            SRD_SEND_QUEUE_DEPTH);

    private NicSettings() {}

    /** Returns the name of the device to use, or an empty string for any. */
    static String deviceName(Settings settings) {
        return settings.get(DEVICE).split(":", -1)[0];
    }

    /** Returns the port that {@link #DEVICE} or {@link #PORT} names, or {@link Syntax#AUTO}. */
    static int port(Settings settings) throws LaneException {
        String[] device = settings.get(DEVICE).split(":", -1);
        int port = settings.get(PORT);
        if (device.length == 1) {
            return port;
        }
        if (port != Syntax.AUTO && port != Integer.parseInt(device[1])) {
            throw new LaneException(
                    Reason.NO_DEVICE,
                    DEVICE.property() + "=" + settings.get(DEVICE) + " (from " + settings.source(DEVICE) + ") and "
                            + PORT.property() + "=" + port + " (from " + settings.source(PORT)
                            + ") name different ports; give the port only once");
        }
        return Integer.parseInt(device[1]);
    }

    /** Returns the place of {@link #PKEY} in a port's table, or -1. Full membership is preferred. */
    public static int partitionIndex(Settings settings, PortInfo port) {
        int key = settings.get(PKEY);
        if (key == Syntax.AUTO) {
            return 0;
        }
        int full = port.partitionKeys().indexOf(key | FULL_MEMBER);
        return full >= 0 ? full : port.partitionKeys().indexOf(key & PARTITION_BITS);
    }

    /** Returns the port's MTU or {@link #MTU}, whichever is less, as verbs encodes it. */
    public static int mtuCode(Settings settings, PortInfo port) {
        int bytes = settings.get(MTU);
        return bytes == Syntax.AUTO
                ? port.mtuCode()
                : Math.min(port.mtuCode(), Integer.numberOfTrailingZeros(bytes / MIN_MTU) + 1);
    }

    private static Integer parsePartitionKey(String text) {
        int key = Syntax.integer(1, 0xffff).orAuto(Syntax.AUTO).parse(text);
        Syntax.require((key & PARTITION_BITS) != 0);
        return key;
    }

    private static Integer parseMtu(String text) {
        int bytes = Syntax.size(MIN_MTU, 0xffff).orAuto(Syntax.AUTO).parse(text);
        if (bytes == Syntax.AUTO) {
            return bytes;
        }
        int fits = Integer.bitCount(bytes) == 1 ? bytes : Integer.highestOneBit(bytes - ROCE_HEADER_BYTES);
        Syntax.require(fits >= MIN_MTU);
        return Math.min(fits, MAX_MTU);
    }

    /** Takes UCX's {@code all}, and NCCL's leading {@code =}, which asks for the exact match that is made anyway. */
    private static String parseDevice(String text) {
        if (text.matches("(?i)|auto|all")) {
            return "";
        }
        Matcher device = DEVICE_FORM.matcher(text);
        Syntax.require(device.matches());
        return device.group(1)
                + (device.group(2) == null ? "" : ":" + PORT.syntax().parse(device.group(2)));
    }
}
