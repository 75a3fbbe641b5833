package dev.nettyrdma.internal.control;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.link.LaneException.Reason;
import java.nio.ByteBuffer;
import java.util.List;
import java.util.Locale;
import java.util.UUID;
import org.jspecify.annotations.Nullable;

/** A message on the wireup socket. Text that came from a peer has been made printable. */
public sealed interface Control {
    /**
     * The client's first message. {@code host} is equal on ends that can share memory. {@code loop} names the client's
     * event loop, if it shares links.
     */
    record Hello(
            int minVersion,
            int maxVersion,
            UUID host,
            List<Lane> lanes,
            @Nullable UUID loop) implements Control {}

    /** The listener's answer. Unless it is {@code accepting}, the client should not wait for a lane. */
    record Welcome(int version, boolean accepting, List<Lane> lanes) implements Control {}

    /** Ends the connection, and says why. */
    record Abort(String text) implements Control {}

    /** The sender has left its event loop or joined one, and allows these lanes. See {@link Hello} for the loop. */
    record Presence(
            boolean present, List<Lane> lanes, @Nullable UUID loop) implements Control {}

    /** The server has built its end of a new link. {@code trunk} names it, or is 0 if it is not shared. */
    record Offer(int generation, Lane lane, ByteBuffer address, long trunk) implements Control {}

    /** The client has built its end, and joined it to the server's. */
    record Answer(int generation, ByteBuffer address) implements Control {}

    /** The sender cannot build, or has closed, its end of a link. */
    record Down(int generation, Reason reason, String text) implements Control {}

    /** The server has moved to a lane, and the client must follow. It says why it passed over the better ones. */
    record Commit(
            int generation,
            Lane lane,
            SwitchReason motive,
            List<Refusal> refusals,
            @Nullable Join join) implements Control {}

    /** Part of a commit that no offer came before: the place on a trunk that the two loops have already. */
    record Join(long trunk, int stream, long nonce) {}

    /** The client's application asks for a lane. One at a time. */
    record Request(Lane lane) implements Control {}

    /** Answers a request, after the commit if there was one. {@code failure} is empty on success. */
    record Outcome(String failure) implements Control {}

    /** The sender is closing or exiting, and asks for credit up to this offset so that it need not wait for reads. */
    record CreditRequest(long offset) implements Control {}

    /** The sender's JVM is exiting. If the socket ends with the stream at this offset, that is a clean end. */
    record Exiting(long offset) implements Control {}

    /**
     * A message about the rails of the trunk that the connection has in this generation. Each end numbers its messages,
     * and says which one it expects next.
     */
    record Rail(int generation, int sequence, int expected, RailMessage message) implements Control {}

    /** Why a lane is not in use. */
    record Refusal(Lane lane, Reason reason, String text) {}

    /** Why the server commits. The order is part of the wire protocol. */
    enum SwitchReason {
        WIREUP,
        FAILOVER,
        RECOVERY,
        REQUEST;

        public String label() {
            return name().toLowerCase(Locale.ROOT);
        }
    }
}
