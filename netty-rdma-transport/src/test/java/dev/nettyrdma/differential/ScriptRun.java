package dev.nettyrdma.differential;

import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.differential.Action.Call;
import dev.nettyrdma.differential.Action.Write;
import dev.nettyrdma.differential.KnownDifferences.Allowance;
import dev.nettyrdma.differential.KnownDifferences.PeerClose;
import dev.nettyrdma.differential.Script.Options;
import dev.nettyrdma.differential.Step.Caller;
import dev.nettyrdma.differential.Step.Outcome;
import dev.nettyrdma.differential.Step.Pace;
import io.netty.buffer.Unpooled;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;

/**
 * Runs one script on one transport. Between steps the state of both ends does not depend on timing, so a step may look
 * at it, and leaves out what would race in that state.
 */
final class ScriptRun {
    /** What one end saw in one step. */
    record View(String name, List<Line> lines) {}

    /** Each step has a view for each end, and peers are neighbours. The fault is null unless one ended the run. */
    record Result(List<List<View>> steps, String fault) {}

    private static final List<Action> ONE_BYTE = List.of(Write.of(0, Payload.POOLED_DIRECT, 1), Call.FLUSH);

    private final Script script;
    private final Transport transport;
    private final Connection connection;
    /** Regions of the first connection write to the second, or close it. */
    private final List<Connection> connections = new ArrayList<>();

    private final List<List<View>> steps = new ArrayList<>();
    private final Map<End, View> views = new LinkedHashMap<>();
    private final Map<End, PeerClose> abruptCloses = new HashMap<>();
    private final Neighbours neighbours;
    private String label;

    ScriptRun(Script script, Transport transport, Messages messages) {
        this.script = script;
        this.transport = transport;
        neighbours = transport.neighbours(script);
        connection = new Connection(script.client(), script.server(), transport, messages);
        connections.add(connection);
        if (script.has(action -> action instanceof Action.OnOtherChannel)) {
            Connection other = new Connection(Options.DEFAULTS, Options.DEFAULTS, transport, messages);
            connection.client.other = other.client;
            connection.server.other = other.server;
            connections.add(other);
        }
    }

    private void step(String name, Runnable body) {
        label = name;
        for (Connection each : connections) {
            for (End end : each.ends) {
                views.put(
                        end,
                        new View(name + (each == connection ? ", " : ", other ") + each.side(end), new ArrayList<>()));
            }
        }
        steps.add(List.copyOf(views.values()));
        if (neighbours != null) {
            neighbours.send();
        }
        body.run();
        if (neighbours != null) {
            neighbours.check();
        }
        for (End end : views.keySet()) {
            connection.awaitNextTurn(end);
            end.journal.add("at rest" + end.sender.state()
                    + (end.channel.isInputShutdown() ? ", input shut down" : "")
                    + (end.channel.isOutputShutdown() ? ", output shut down" : ""));
            takeEvents(end);
        }
    }

    Result run() {
        try {
            step("connect", this::connect);
            for (int i = 0; i < script.steps().size(); i++) {
                Step step = script.steps().get(i);
                step("step " + (i + 1), () -> run(step));
            }
            step("close", this::close);
            return new Result(steps, null);
        } catch (Connection.Fault fault) {
            views.keySet().forEach(this::takeEvents);
            for (End end : views.keySet()) {
                if (end.channel != null) {
                    connection.onLoop(end, () -> end.sender.perform(List.of(Call.RESET), false));
                }
            }
            return new Result(steps, label + ": " + fault.getMessage());
        }
    }

    private void connect() {
        if (script.steps().getFirst() instanceof Step.Calls first && first.caller() == Caller.CHANNEL_ACTIVE) {
            End end = connection.end(first.side());
            end.on(Caller.CHANNEL_ACTIVE, () -> end.sender.perform(first.actions(), first.immediate()));
        }
        for (Connection each : connections.reversed()) {
            transport.connect(script, each.client, each.server).addListener(future -> {
                if (!future.isSuccess()) {
                    each.client.journal.fault("the connect failed with " + future.cause());
                }
            });
            each.settle();
        }
        settle();
        if (neighbours != null
                && connection.client.channel instanceof RdmaSocketChannel client
                && client.lane() == transport.lane
                && !neighbours.trunk().equals(client.laneDetails().get("trunk"))) {
            throw new Connection.Fault("the connection does not share its neighbours' trunk");
        }
    }

    private void run(Step step) {
        switch (step) {
            case Step.Calls calls when calls.caller() == Caller.CHANNEL_ACTIVE -> {}
            case Step.Calls calls -> calls(calls, connection.end(calls.side()));
            case Step.Exchange exchange -> exchange(exchange);
            case Step.Blocked blocked -> blocked(blocked, connection.end(blocked.writer()));
            case Step.Pause pause -> pause(connection.end(pause.side()));
            case Step.Resume resume -> resume(connection.end(resume.side()), resume.fromOtherThread());
            case Step.ReadManually manual -> readManually(connection.end(manual.side()));
            case Step.ShutdownInput shutdown -> shutdownInput(connection.end(shutdown.side()));
            case Step.Race race -> race(race);
        }
    }

    private void calls(Step.Calls step, End end) {
        End peer = end.peer;
        if (end.canWrite() && !peer.channel.isActive()) {
            writeToClosedPeer(end);
            return;
        }
        if (peer.input.unread() + Action.bytes(step.actions()) > peer.options.surelyReceived()) {
            resume(peer, false);
        }
        boolean slowPeer = step.peerPace() != Pace.AUTO_READ && peer.isReading();
        if (slowPeer) {
            connection.onLoop(peer, () -> peer.read(step.peerPace()));
        }
        boolean wasActive = end.channel.isActive();
        callFrom(step.caller(), end, () -> end.sender.perform(step.actions(), step.immediate()));
        awaitRest();
        if (wasActive && !end.channel.isActive() && end.input.unread() > 0) {
            abruptCloses.put(end, PeerClose.WITH_UNREAD_INPUT);
        }
        takeEventsAtRest();
        if (slowPeer) {
            connection.onLoop(peer, () -> peer.read(Pace.AUTO_READ));
        }
    }

    private void callFrom(Caller caller, End end, Runnable calls) {
        boolean peerCanCause = end.isReading() && end.peer.canWrite();
        switch (caller) {
            case OTHER_THREAD -> connection.offLoop(end, calls);
            case INTERRUPTED_TASK ->
                connection.onLoop(end, () -> {
                    Thread.currentThread().interrupt();
                    calls.run();
                    if (!Thread.interrupted()) {
                        end.journal.fault("the interrupt was cleared");
                    }
                });
            case CHANNEL_READ, CHANNEL_READ_COMPLETE, INPUT_SHUTDOWN, INPUT_READ_COMPLETE -> {
                if (peerCanCause) {
                    end.on(caller, calls);
                    perform(end.peer, caller.endsInput() ? List.of(Call.SHUTDOWN_OUTPUT) : ONE_BYTE);
                } else {
                    connection.onLoop(end, calls);
                }
            }
            case TASK, CHANNEL_ACTIVE -> connection.onLoop(end, calls);
        }
    }

    /** The first write after a clean close succeeds. How many more do is a race with the answering reset. */
    private void writeToClosedPeer(End end) {
        if (peerClose(end) == PeerClose.NONE_OR_CLEAN) {
            if (Transport.isFramed(transport.lane)) {
                end.sender.allow(Allowance.OTHER_OUTCOMES);
            }
            perform(end, ONE_BYTE);
            connection.await("the first write to a closed peer", () -> !end.sender.hasPendingPromises());
        }
        connection.await("a write to a closed peer to fail", () -> {
            connection.onLoop(end, () -> {
                if (end.canWrite()) {
                    end.channel.writeAndFlush(Unpooled.wrappedBuffer(new byte[1]));
                }
            });
            return !end.canWrite();
        });
        settle();
    }

    private void exchange(Step.Exchange step) {
        if (resumeBothIfIntact()) {
            End client = connection.client;
            client.channel.eventLoop().execute(() -> client.sender.perform(step.client(), false));
            perform(connection.server, step.server());
            connection.onLoop(client, () -> {});
            connection.settle();
            // The two directions are independent, so only the order within each is fixed.
            for (End end : connection.ends) {
                List<Event> events = end.journal.take();
                events.sort(Comparator.comparing(event -> event instanceof Event.Read));
                events.forEach(end.journal::add);
            }
            takeEventsAtRest();
        }
    }

    private void blocked(Step.Blocked step, End writer) {
        if (!resumeBothIfIntact()) {
            return;
        }
        End reader = writer.peer;
        pause(reader);
        perform(writer, step.actions());
        takeEvents(writer);
        if (step.outcome() == Outcome.READER_CLOSES
                && Transport.isFramed(transport.lane)
                && !writer.options.autoClose()
                && !writer.options.halfClosure()) {
            writer.sender.allow(Allowance.OTHER_OUTCOMES);
        }
        switch (step.outcome()) {
            case READER_RESUMES -> {}
            case READER_CLOSES -> {
                abruptCloses.put(reader, PeerClose.WITH_UNREAD_INPUT_AND_BLOCKED_WRITER);
                perform(reader, List.of(Call.CLOSE));
            }
            case READER_RESETS -> {
                if (Transport.isFramed(transport.lane) || !writer.options.autoClose()) {
                    abruptCloses.put(reader, PeerClose.RESET_WITH_BLOCKED_WRITER);
                }
                perform(reader, List.of(Call.RESET));
            }
            case WRITER_SHUTS_OUTPUT -> perform(writer, List.of(Call.SHUTDOWN_OUTPUT));
            case WRITER_CLOSES -> {
                perform(writer, List.of(Call.CLOSE));
                connection.await("channelInactive while the peer is paused", () -> writer.inactive);
            }
        }
        connection.onLoop(reader, () -> reader.read(step.pace()));
        settle();
        connection.onLoop(reader, () -> reader.read(Pace.AUTO_READ));
    }

    private void pause(End end) {
        perform(end, List.of(Call.PAUSE));
    }

    private void resume(End end, boolean fromOtherThread) {
        if (end.channel.config().isAutoRead()) {
            return;
        }
        if (fromOtherThread) {
            end.channel.config().setAutoRead(true);
        } else {
            connection.onLoop(end, () -> end.channel.config().setAutoRead(true));
        }
        settle();
    }

    private boolean resumeBothIfIntact() {
        connection.ends.forEach(end -> resume(end, false));
        return connection.ends.stream().allMatch(End::canWrite);
    }

    private void readManually(End end) {
        if (!end.channel.isActive() || !end.peer.canWrite()) {
            return;
        }
        pause(end);
        connection.onLoop(end, () -> end.readManually(end.input.unread() + 1));
        connection.await("the bytes that read() asked for", () -> end.input.unread() == 0);
        long received = end.input.received();
        perform(end.peer, ONE_BYTE);
        connection.await("the byte that read() asked for", () -> end.input.received() > received);
        settle();
    }

    private void shutdownInput(End end) {
        if (resumeBothIfIntact()) {
            connection.onLoop(end, () -> end.channel.shutdownInput(end.sender.watched("shutdownInput")));
            connection.await("the end of the input", () -> end.inputEnded || !end.options.halfClosure());
            settle();
            perform(end, ONE_BYTE);
            settle();
            perform(end, List.of(Call.CLOSE));
            settle();
        }
    }

    private void race(Step.Race step) {
        End client = connection.client;
        client.channel.eventLoop().execute(() -> client.sender.perform(step.client(), false));
        perform(connection.server, step.server());
        connection.ends.forEach(end -> perform(end, List.of(Call.CLOSE)));
        connection.settle();
        for (End end : connection.ends) {
            end.journal.take();
            end.sender.endStep();
        }
    }

    private void close() {
        for (End end : script.seed() % 2 == 0 ? connection.ends : connection.ends.reversed()) {
            if (end.channel.isActive()) {
                resume(end, false);
                perform(end, List.of(Call.CLOSE));
                settle();
            }
        }
        if (connection.client.other != null) {
            perform(connection.client.other, List.of(Call.CLOSE));
            settle();
        }
        for (End end : views.keySet()) {
            connection.await("the close future", end.channel.closeFuture()::isSuccess);
            connection.onLoop(end, () -> {});
            connection.await("every close to succeed", end.sender::closesSucceeded);
            connection.await("the release of every region", end.sender::regionsReleased);
            takeEvents(end);
        }
    }

    private void perform(End end, List<Action> actions) {
        connection.onLoop(end, () -> end.sender.perform(actions, false));
    }

    private void awaitRest() {
        connection.settle();
        connection.ends.forEach(end -> end.sender.noteLateWrites());
        connections.forEach(Connection::settle);
    }

    private void settle() {
        awaitRest();
        takeEventsAtRest();
    }

    private void takeEventsAtRest() {
        for (Connection each : connections) {
            for (End end : each.ends) {
                each.checkAtRest(end, peerClose(end) == PeerClose.NONE_OR_CLEAN);
                end.sender.endStep();
                takeEvents(end);
            }
        }
    }

    private void takeEvents(End end) {
        views.get(end).lines().addAll(KnownDifferences.lines(end.journal.take(), end.input.sent(), peerClose(end)));
    }

    private PeerClose peerClose(End end) {
        boolean reset = end.peer.activated && end.peer.sender.hasReset();
        PeerClose close = abruptCloses.getOrDefault(end.peer, PeerClose.NONE_OR_CLEAN);
        return reset && close != PeerClose.RESET_WITH_BLOCKED_WRITER ? PeerClose.RESET : close;
    }
}
