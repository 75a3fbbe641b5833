package dev.nettyrdma.internal.connection.simulation;

import java.util.ArrayList;
import java.util.List;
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
    long nowNs;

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

    /** Lets one actor work, and returns false if none had anything to do. */
    boolean step() {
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
