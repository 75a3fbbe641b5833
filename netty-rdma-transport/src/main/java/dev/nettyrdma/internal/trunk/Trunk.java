package dev.nettyrdma.internal.trunk;

import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.link.DirectAccess;
import dev.nettyrdma.internal.link.Frame;
import dev.nettyrdma.internal.link.LaneException;
import dev.nettyrdma.internal.link.LaneException.Reason;
import dev.nettyrdma.internal.link.LaneProvider;
import dev.nettyrdma.internal.link.Link;
import dev.nettyrdma.internal.link.LinkOwner;
import dev.nettyrdma.internal.loop.Loop;
import dev.nettyrdma.internal.loop.Timer;
import dev.nettyrdma.internal.settings.Settings;
import java.net.InetAddress;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collections;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Objects;
import org.jspecify.annotations.Nullable;

/**
 * Joins two event loops by one link, which it owns and which their connections share. Each connection is a {@link
 * TrunkStream} with an id that its frames carry. The connection that builds the trunk has id 0. In wire version 1 that
 * is the only one.
 *
 * <p>An id is used once, so a late frame can never be taken for another connection's.
 */
final class Trunk implements LinkOwner {
    /** The server ends an empty trunk first, so that it does not name one that the client has ended. */
    private static final long SERVER_IDLE_NS = 1_000_000_000;

    private static final long CLIENT_IDLE_NS = 2 * SERVER_IDLE_NS;

    private enum State {
        /** The first stream is proving the link. Others may wait for that. */
        BUILDING,
        OPEN,
        /** No stream joins any more, and the trunk ends with its last. */
        RETIRED,
        CLOSED
    }

    final Link link;
    final Turns turns;
    final Departures departures;
    /** Null if the trunk is not shared. */
    final Trunks.@Nullable Key key;
    /** The secret by which the server names a shared trunk to the client, or 0. */
    final long id;

    private final Trunks table;
    private final Settings settings;
    private final InetAddress localAddress;
    private final InetAddress remoteAddress;
    private final boolean server;
    /** Tells the loop's trunks apart for people, since {@link #id} is a secret. */
    private final long number;

    private final BitSet usedIds = new BitSet();
    private final Timer idleTimer = new Timer(this::close);
    private @Nullable TrunkStream[] streams = new TrunkStream[1];
    private @Nullable Map<String, String> details;
    private @Nullable Transfers transfers;
    private int streamCount;
    private State state = State.BUILDING;

    /** Opens the link, with the settings and addresses of the first stream.  */
    @SuppressWarnings("NullAway") // While it is being opened, a link asks only for what is set before.
    Trunk(Trunks table, Trunks.@Nullable Key key, long id, Route first, LaneProvider.Prepared prepared, boolean server)
            throws LaneException {
        this.table = table;
        this.key = key;
        this.id = id;
        settings = first.settings();
        localAddress = first.localAddress();
        remoteAddress = first.remoteAddress();
        this.server = server;
        number = table.nextNumber();
        link = prepared.open(this);
        turns = new Turns(table.loop, link);
        departures = new Departures(table.loop);
    }

    boolean isOpen() {
        return state == State.OPEN;
    }

    boolean isClosed() {
        return state == State.CLOSED;
    }

    /** Returns facts about the link for people. */
    Map<String, String> details() {
        if (details == null) {
            Map<String, String> facts = new LinkedHashMap<>(link.details());
            facts.put("trunk", Long.toString(number));
            details = Collections.unmodifiableMap(facts);
        }
        return details;
    }

    /** Returns the queue for the transfers of {@code direct}, which is the link's. */
    Transfers transfers(DirectAccess direct) {
        if (transfers == null) {
            transfers = new Transfers(loop(), direct);
        }
        return transfers;
    }

    int nextStreamId() {
        return usedIds.length();
    }

    boolean isUsed(int streamId) {
        return usedIds.get(streamId);
    }

    void add(TrunkStream stream) {
        if (stream.id >= streams.length) {
            streams = Arrays.copyOf(streams, 2 * Integer.highestOneBit(stream.id));
        }
        streams[stream.id] = stream;
        usedIds.set(stream.id);
        streamCount++;
        idleTimer.cancel();
        if (server && stream.id == Frame.MAX_STREAM) {
            table.withdraw(this);
        }
    }

    /** A stream has committed to the link, so it works. */
    void open() {
        if (state == State.BUILDING) {
            state = State.OPEN;
            link.onBuilt(null);
            streams().stream().filter(stream -> stream.id != 0).forEach(TrunkStream::onTrunkOpen);
        }
    }

    /** Takes a stream off. {@code refusal} says why, if it is because the link could not be built. */
    void remove(TrunkStream stream, @Nullable Refusal refusal) {
        streams[stream.id] = null;
        streamCount--;
        if (state == State.BUILDING && stream.id == 0) {
            if (refusal != null) {
                link.onBuilt(new LaneException(refusal.reason(), refusal.text()));
            }
            streams().forEach(waiting -> waiting.onTrunkAbandoned(refusal));
            retire();
        } else if (streamCount == 0 && (state == State.RETIRED || !table.holds(this))) {
            close();
        } else if (streamCount == 0) {
            loop().schedule(idleTimer, server ? SERVER_IDLE_NS : CLIENT_IDLE_NS);
        }
    }

    /** Lets the present streams go on, while later ones get a new trunk. Not from a callback of the link. */
    void retire() {
        stopSharing();
        if (streamCount == 0) {
            close();
        }
    }

    private void stopSharing() {
        if (state != State.CLOSED) {
            state = State.RETIRED;
            table.withdraw(this);
        }
    }

    private void close() {
        if (state != State.CLOSED) {
            state = State.CLOSED;
            idleTimer.cancel();
            table.remove(this);
            turns.close();
            link.close();
            departures.close();
        }
    }

    private @Nullable TrunkStream stream(int streamId) {
        return streamId < streams.length ? streams[streamId] : null;
    }

    private List<TrunkStream> streams() {
        return Arrays.stream(streams).filter(Objects::nonNull).toList();
    }

    // The link's calls

    @Override
    public Loop loop() {
        return table.loop;
    }

    @Override
    public Settings settings() {
        return settings;
    }

    @Override
    public InetAddress localAddress() {
        return localAddress;
    }

    @Override
    public InetAddress remoteAddress() {
        return remoteAddress;
    }

    @Override
    public boolean isInUse() {
        return streamCount > 0;
    }

    @Override
    public boolean isShared() {
        return streamCount > 1;
    }

    @Override
    public void onConnected() {
        TrunkStream first = stream(0);
        if (first != null) {
            first.onConnected();
        }
    }

    @Override
    public boolean onFrame(long frame, int length) {
        if (length < Frame.HEADER_BYTES) {
            onFailed(new LaneException(Reason.PROTOCOL, "a frame of " + length + " bytes has no room for its header"));
            return false;
        }
        int streamId = Frame.stream(frame);
        TrunkStream stream = stream(streamId);
        if (stream != null) {
            return stream.onFrame(frame, length);
        }
        if (Frame.type(frame) == Frame.LEAVE) {
            departures.onPeerLeft(streamId);
        }
        return false;
    }

    @Override
    public void onWritable() {
        turns.serve();
    }

    @Override
    public void onFailed(LaneException cause) {
        stopSharing();
        streams().forEach(stream -> stream.onFailed(cause));
        if (streamCount == 0 && state != State.CLOSED) {
            loop().schedule(idleTimer, 0);
        }
    }

    @Override
    public void keep(int streamId, int type, long position, long payload, int length) {
        TrunkStream stream = stream(streamId);
        if (stream != null) {
            stream.keep(type, position, payload, length);
        }
    }
}
