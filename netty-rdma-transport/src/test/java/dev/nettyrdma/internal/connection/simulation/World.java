package dev.nettyrdma.internal.connection.simulation;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.PriorityQueue;
import java.util.SplittableRandom;

/** A clock, a source of chance and the things that take turns. Nothing else decides what happens. */
final class World {
    /** Something that may have work to do. */
    interface Actor {
        boolean hasWork();

        void step();
    }

    final SplittableRandom random;
    final List<Actor> actors = new ArrayList<>();
    /** The packets of writes that failed. Running one lets it arrive, which it may do more than once. */
    final List<Runnable> latePackets = new ArrayList<>();

    long nowNs;

    private final PriorityQueue<Alarm> alarms = new PriorityQueue<>(Comparator.comparingLong(Alarm::atNs));

    private record Alarm(long atNs, Runnable action) {}

    World(long seed) {
        random = new SplittableRandom(seed);
    }

    boolean oneIn(int n) {
        return random.nextInt(n) == 0;
    }

    /** Returns a size from 1 up, small ones as often as large ones. */
    int size(int maxBits) {
        return 1 + random.nextInt(1 << random.nextInt(maxBits + 1));
    }

    void after(long delayNs, Runnable action) {
        alarms.add(new Alarm(nowNs + delayNs, action));
    }

    long nextAlarmNs() {
        return alarms.isEmpty() ? Long.MAX_VALUE : alarms.element().atNs;
    }

    /** Lets one actor work, and returns false if none had anything to do. */
    boolean step() {
        if (nextAlarmNs() <= nowNs) {
            alarms.remove().action.run();
            return true;
        }
        int start = random.nextInt(actors.size());
        for (int i = 0; i < actors.size(); i++) {
            Actor actor = actors.get((start + i) % actors.size());
            if (actor.hasWork()) {
                nowNs += random.nextInt(20_000);
                actor.step();
                return true;
            }
        }
        return false;
    }
}
