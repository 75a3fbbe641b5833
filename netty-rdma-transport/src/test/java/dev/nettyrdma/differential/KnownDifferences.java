package dev.nettyrdma.differential;

import dev.nettyrdma.differential.ScriptRun.Result;
import dev.nettyrdma.differential.ScriptRun.View;
import io.netty.util.IllegalReferenceCountException;
import java.io.IOException;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.stream.Stream;

/**
 * Leaves out of the comparison what may differ from epoll. The rules that {@link End}, {@link Sender} and
 * {@link ExpectedBytes} check hold without exception. This is the whole list:
 *
 * <ol>
 *   <li>Read boundaries differ, so adjacent reads are one line.
 *   <li>Buffers hold different amounts, so bytes of a write that failed are checked, but not counted. Scripts keep
 *       their sizes clearly below or above every buffer.
 *   <li>An {@code IOException} may have another class and message. So may the failure of a released buffer, where
 *       the class is an accident of how the buffer is copied.
 *   <li>A close with unread input is a reset on TCP, and a clean end here.
 *   <li>A close completes later, so its promise is no event. It must succeed by the end of the script.
 *   <li>With {@code SO_LINGER} above 0, epoll's channel stays active while another thread closes it. A lane must act
 *       as epoll does without the option.
 *   <li>A close or shutdown from a write's callback first sends the writes that were flushed. Epoll fails them.
 *   <li>If the peer resets while a write is blocked, the input reports that too: before the write fails, or after it
 *       with {@code AUTO_CLOSE} off. If the peer closes, the end of the input may close such a channel first.
 *   <li>The first write after the peer's close may fail. On epoll only a later one does.
 *   <li>A write beyond the peer's window completes when the peer has room. Epoll's send buffer takes it in the flush.
 *   <li>In a dense burst of flushes, a write may complete at the end of the turn. Scripts expect only its order.
 *   <li>A closed channel has no {@code channelWritabilityChanged}.
 *   <li>A write that an adapter sends without a copy completes when the adapter is done with it: never inside the
 *       flush, and perhaps after {@code channelInactive}, as do the writes behind it.
 * </ol>
 */
final class KnownDifferences {
    /** From this size on, registered memory is sent without a copy. */
    static final int ZERO_COPY_BYTES = 4096;

    /** How the peer closed during a step, if not cleanly. */
    enum PeerClose {
        NONE_OR_CLEAN,
        /** As on any network, a reset may overtake bytes. */
        RESET,
        RESET_WITH_BLOCKED_WRITER,
        WITH_UNREAD_INPUT,
        /** Here the writer may read the clean end before its writes fail. */
        WITH_UNREAD_INPUT_AND_BLOCKED_WRITER
    }

    /** What may differ once a lane has met one of the cases above. Each allows more than the one before. */
    enum Allowance {
        NONE,
        /** Where {@code channelInactive} comes among the outcomes of writes. */
        EARLY_INACTIVE,
        /** When writes complete, but not how. */
        LATE_OUTCOMES,
        /** Which writes succeed, and so how much the peer reads. */
        OTHER_OUTCOMES,
        /** All that follows, because the script makes calls that depend on which writes are sent. */
        OTHER_CALLS
    }

    /** The lines of two runs that must be equal. */
    record Compared(List<String> epoll, List<String> lane) {}

    private KnownDifferences() {}

    static List<Line> lines(List<Event> events, long sentByPeer, PeerClose close) {
        boolean writerBlocked = close == PeerClose.WITH_UNREAD_INPUT_AND_BLOCKED_WRITER;
        boolean resetOnlyOnTcp = writerBlocked || close == PeerClose.WITH_UNREAD_INPUT;
        boolean reportedTwice = close == PeerClose.RESET_WITH_BLOCKED_WRITER;
        List<Line> lines = new ArrayList<>();
        for (int i = 0; i < events.size(); i++) {
            Event event = events.get(i);
            boolean followsShutdown = i > 0
                    && events.get(i - 1) instanceof Event.Output(String before)
                    && before.startsWith("ChannelOutputShutdownEvent");
            switch (event) {
                case Event.Read(long from, long to) -> {
                    while (i + 1 < events.size() && events.get(i + 1) instanceof Event.Read next) {
                        to = next.to();
                        i++;
                    }
                    if (from < sentByPeer && close == PeerClose.NONE_OR_CLEAN) {
                        lines.add(new Line(event, "read " + (Math.min(to, sentByPeer) - from) + " bytes", ""));
                    }
                }
                case Event.Caught(IOException _)
                when resetOnlyOnTcp || (reportedTwice && (lines.isEmpty() || followsShutdown)) -> {}
                case Event.Caught(Throwable cause) -> lines.add(new Line(event, "exceptionCaught " + name(cause), ""));
                case Event.InputEnded _ when writerBlocked || reportedTwice -> {}
                case Event.InputEnded(String name, String state) -> lines.add(new Line(event, name, state));
                case Event.Completed(String operation, Throwable cause, String state) -> {
                    String outcome = cause == null ? " succeeded" : " failed with " + name(cause);
                    lines.add(new Line(event, operation + outcome, state));
                }
                case Event.WritabilityChanged(boolean active, String state) -> {
                    if (active) {
                        lines.add(new Line(event, "channelWritabilityChanged", state));
                    }
                }
                case Event.Output(String text) -> lines.add(new Line(event, text, ""));
                case Event.Inactive(String state) -> lines.add(new Line(event, "channelInactive", state));
                case Event.Allowed _ -> lines.add(new Line(event, "", ""));
                case Event.Other(String text) -> lines.add(new Line(event, text, ""));
            }
        }
        return lines;
    }

    private static String name(Throwable cause) {
        return switch (cause) {
            case IOException _ -> "IOException";
            case IndexOutOfBoundsException _, IllegalReferenceCountException _ -> "the exception of a released buffer";
            default -> cause.getClass().getSimpleName();
        };
    }

    /** Applies the lane's allowances to both runs. What came before an allowance in its step is compared in full. */
    static Compared compared(Result epoll, Result lane) {
        Compared both = new Compared(new ArrayList<>(), new ArrayList<>());
        for (int step = 0; step < Math.min(epoll.steps().size(), lane.steps().size()); step++) {
            List<View> views = lane.steps().get(step);
            boolean last = views.stream().anyMatch(view -> allowance(view) == Allowance.OTHER_CALLS);
            for (int end = 0; end < views.size(); end++) {
                View view = views.get(end);
                Allowance own = last ? Allowance.OTHER_CALLS : allowance(view);
                boolean countsReads = allowance(views.get(end ^ 1)).compareTo(Allowance.OTHER_OUTCOMES) < 0;
                long exact = last && allowance(view) == Allowance.NONE
                        ? 0
                        : view.lines().stream()
                                .filter(line -> countsReads || !(line.event() instanceof Event.Read))
                                .takeWhile(line -> !(line.event() instanceof Event.Allowed))
                                .count();
                both.epoll.addAll(texts(epoll.steps().get(step).get(end), exact, own, countsReads));
                both.lane.addAll(texts(view, exact, own, countsReads));
            }
            if (last) {
                break;
            }
        }
        return both;
    }

    private static Allowance allowance(View view) {
        return view.lines().stream()
                .map(line -> line.event() instanceof Event.Allowed(Allowance allowance) ? allowance : Allowance.NONE)
                .max(Comparator.naturalOrder())
                .orElse(Allowance.NONE);
    }

    private static List<String> texts(View view, long exact, Allowance allowance, boolean countsReads) {
        List<Line> lines = view.lines().stream()
                .filter(line -> !(line.event() instanceof Event.Allowed))
                .filter(line -> countsReads || !(line.event() instanceof Event.Read))
                .toList();
        Stream<Line> rest = lines.stream().skip(exact);
        Stream<Line> allowed = switch (allowance) {
            case NONE -> rest;
            case EARLY_INACTIVE -> rest.sorted(Comparator.comparing(line -> !(line.event() instanceof Event.Inactive)));
            case LATE_OUTCOMES ->
                rest.filter(line -> isOutcome(line) || !isOutput(line))
                        .map(Line::withoutState)
                        .sorted(Comparator.comparing(line -> isOutcome(line) ? line.text() : ""));
            case OTHER_OUTCOMES -> rest.filter(line -> !isOutput(line)).map(Line::withoutState);
            case OTHER_CALLS -> Stream.empty();
        };
        return Stream.concat(lines.stream().limit(exact), allowed)
                .map(line -> view.name() + ": " + line)
                .toList();
    }

    /** A void promise reports its failure as an exception. */
    private static boolean isOutcome(Line line) {
        return line.event() instanceof Event.Completed || line.event() instanceof Event.Caught;
    }

    private static boolean isOutput(Line line) {
        return isOutcome(line)
                || line.event() instanceof Event.Output
                || line.event() instanceof Event.WritabilityChanged;
    }
}
