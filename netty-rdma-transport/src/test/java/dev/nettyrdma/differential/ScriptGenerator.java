package dev.nettyrdma.differential;

import static dev.nettyrdma.differential.Script.KIB;
import static dev.nettyrdma.differential.Script.SMALL_BUFFER;
import static dev.nettyrdma.differential.Script.TINY_BUFFER;
import static dev.nettyrdma.differential.Script.UNSET;

import dev.nettyrdma.differential.Action.Call;
import dev.nettyrdma.differential.Script.Options;
import dev.nettyrdma.differential.Step.Caller;
import dev.nettyrdma.differential.Step.Pace;
import dev.nettyrdma.differential.Step.Side;
import java.util.ArrayList;
import java.util.List;
import java.util.SplittableRandom;
import java.util.stream.Stream;

/** Makes a seed's script, from steps whose outcome on epoll does not depend on timing. */
final class ScriptGenerator {
    private static final List<Call> NO_ENDING = List.of(Call.PAUSE);
    private static final List<Call> CLEAN_ENDINGS = List.of(Call.PAUSE, Call.SHUTDOWN_OUTPUT, Call.CLOSE);
    /** Never a half-close with a reset: whether the peer sees the first is a race. */
    private static final List<List<Call>> ENDINGS =
            List.of(CLEAN_ENDINGS, List.of(Call.SHUTDOWN_OUTPUT), List.of(Call.CLOSE), List.of(Call.RESET));

    private final SplittableRandom random;
    private final Options client;
    private final Options server;
    private final boolean switchesLanes;
    private final boolean hasOtherChannel;
    private int lastId;

    private ScriptGenerator(long seed) {
        random = new SplittableRandom(seed);
        client = options();
        server = options();
        switchesLanes = oneIn(5);
        hasOtherChannel = oneIn(5);
    }

    static Script generate(long seed) {
        ScriptGenerator generator = new ScriptGenerator(seed);
        return new Script(seed, generator.oneIn(5), generator.client, generator.server, generator.steps());
    }

    private Options options() {
        return new Options(
                random.nextBoolean(),
                pick(List.of(UNSET, UNSET, UNSET, SMALL_BUFFER, SMALL_BUFFER, SMALL_BUFFER, TINY_BUFFER)),
                pick(List.of(UNSET, UNSET, SMALL_BUFFER, SMALL_BUFFER, TINY_BUFFER)),
                oneIn(3),
                !oneIn(6),
                oneIn(6),
                random.nextBoolean()
                        ? CheckedRecvAllocator.Kind.DEFAULT
                        : pick(List.of(CheckedRecvAllocator.Kind.values())));
    }

    private List<Step> steps() {
        List<Step> steps = new ArrayList<>();
        if (oneIn(6)) {
            // No reset: it could reach the server before the accept.
            steps.add(calls(side(), Caller.CHANNEL_ACTIVE, oneIn(3) ? CLEAN_ENDINGS : NO_ENDING));
        }
        for (int left = random.nextInt(1, 8); left > 0; left--) {
            steps.add(step(left <= 2 || oneIn(10)));
        }
        if (oneIn(8)) {
            List<Call> anything =
                    withSwitch(List.of(Call.FLUSH, Call.PAUSE, Call.SHUTDOWN_OUTPUT, Call.CLOSE, Call.RESET));
            steps.add(new Step.Race(
                    generator(anything, true, 100 * KIB).actions(),
                    generator(anything, true, 100 * KIB).actions()));
        } else if (oneIn(10)) {
            steps.add(new Step.ShutdownInput(side()));
        }
        return steps;
    }

    private Step step(boolean mayEnd) {
        Side side = side();
        int choice = random.nextInt(20);
        if (choice < 3) {
            return new Step.Pause(side);
        } else if (choice == 3) {
            return new Step.Resume(side, random.nextBoolean());
        } else if (choice == 4) {
            return new Step.ReadManually(side);
        } else if (choice == 5) {
            return new Step.Exchange(
                    generator(List.of(), false, bulkBytes(Side.CLIENT)).actions(),
                    generator(List.of(), false, bulkBytes(Side.SERVER)).actions());
        } else if (choice < 9
                && mayEnd
                && own(side).sendBuffer() != UNSET
                && peer(side).receiveBuffer() != UNSET) {
            return new Step.Blocked(
                    side,
                    generator(withSwitch(random.nextBoolean() ? NO_ENDING : CLEAN_ENDINGS), false, KIB)
                            .blockingActions(),
                    pick(List.of(Step.Outcome.values())),
                    pace());
        }
        Caller caller;
        do {
            caller = oneIn(4) ? Caller.TASK : pick(List.of(Caller.values()));
        } while (caller == Caller.CHANNEL_ACTIVE || (caller.endsInput() && !mayEnd));
        return calls(side, caller, withSwitch(mayEnd && !oneIn(4) ? pick(ENDINGS) : NO_ENDING));
    }

    private List<Call> withSwitch(List<Call> calls) {
        return switchesLanes
                ? Stream.concat(calls.stream(), Stream.of(Call.SWITCH_LANE, Call.SWITCH_LANE))
                        .toList()
                : calls;
    }

    private Step calls(Side side, Caller caller, List<Call> calls) {
        Options own = own(side);
        // A tiny send buffer is full after a few packets, until the peer's kernel chooses to acknowledge them.
        boolean immediate = own.sendBuffer() != TINY_BUFFER && !oneIn(3);
        // A slow write would race with the event that follows INPUT_SHUTDOWN. And on an interrupted thread, epoll
        // fails a file that has to wait.
        if (!immediate && (caller == Caller.INPUT_SHUTDOWN || caller == Caller.INTERRUPTED_TASK)) {
            caller = caller.endsInput() ? Caller.INPUT_READ_COMPLETE : Caller.TASK;
        }
        if (!immediate && oneIn(6) && !own.lowWaterMarks()) {
            return new Step.Calls(
                    side,
                    caller,
                    false,
                    pace(),
                    generator(calls, false, KIB).denseActions(own.sendBuffer() != TINY_BUFFER));
        }
        int bytes = peer(side).surelyReceived();
        if (!immediate && random.nextBoolean()) {
            bytes = bulkBytes(side);
        } else if (own.sendBuffer() == SMALL_BUFFER && oneIn(3)) {
            // The send buffer takes this much, whatever the peer's window.
            bytes = 24 * KIB;
        }
        return new Step.Calls(
                side,
                caller,
                immediate,
                pace(),
                new ActionGenerator(random, () -> ++lastId, calls, immediate, hasOtherChannel, bytes).actions());
    }

    private int bulkBytes(Side side) {
        boolean tiny = own(side).sendBuffer() == TINY_BUFFER || peer(side).receiveBuffer() == TINY_BUFFER;
        return tiny ? 48 * KIB : 400 * KIB;
    }

    private ActionGenerator generator(List<Call> calls, boolean immediate, int bytes) {
        return new ActionGenerator(random, () -> ++lastId, calls, immediate, false, bytes);
    }

    private Options own(Side side) {
        return side == Side.CLIENT ? client : server;
    }

    private Options peer(Side side) {
        return side == Side.CLIENT ? server : client;
    }

    private Side side() {
        return pick(List.of(Side.values()));
    }

    private Pace pace() {
        return random.nextBoolean() ? Pace.AUTO_READ : pick(List.of(Pace.values()));
    }

    private boolean oneIn(int n) {
        return random.nextInt(n) == 0;
    }

    private <T> T pick(List<T> choices) {
        return choices.get(random.nextInt(choices.size()));
    }
}
