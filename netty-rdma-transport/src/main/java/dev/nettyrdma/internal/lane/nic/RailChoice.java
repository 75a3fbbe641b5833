package dev.nettyrdma.internal.lane.nic;

import dev.nettyrdma.internal.lane.nic.PathChoice.Path;
import dev.nettyrdma.internal.link.Siblings;
import dev.nettyrdma.internal.settings.Syntax;
import java.util.Collections;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.stream.Collectors;

/** Chooses the port for a trunk's next link. It works on plain data. */
final class RailChoice {
    private RailChoice() {}

    /** Returns the paths that have room for the link, the best first. {@code ranked} is what {@code choice} gave. */
    static List<Path> spare(List<Path> ranked, PathChoice choice, RailList rails, Siblings siblings) {
        List<String> used = siblings.ports();
        boolean automatic = rails.count() == Syntax.AUTO;
        boolean mayAddPort = automatic || used.stream().distinct().count() < rails.count();
        // A much slower port is most likely on a management network.
        int leastSpeed = !automatic
                ? 0
                : ranked.stream()
                        .filter(path ->
                                used.contains(path.name()) || path.name().equals(siblings.replaced()))
                        .mapToInt(path -> path.port().megabitsPerSecond() / 2)
                        .max()
                        .orElse(0);
        Set<Path> failed = ranked.stream().filter(choice::hasFailed).collect(Collectors.toSet());
        Comparator<Path> byMerit = byMerit(choice, siblings);
        return ranked.stream()
                .filter(path -> used.contains(path.name())
                        ? Collections.frequency(used, path.name()) < siblings.queuePairs()
                        : mayAddPort && path.port().megabitsPerSecond() >= leastSpeed)
                .sorted((one, other) -> failed.contains(one) || failed.contains(other)
                        ? Boolean.compare(failed.contains(one), failed.contains(other))
                        : byMerit.compare(one, other))
                .toList();
    }

    /** Nearness comes first, because on some fabrics each adapter reaches only its like on the other host. */
    private static Comparator<Path> byMerit(PathChoice choice, Siblings siblings) {
        return Comparator.<Path>comparingInt(path -> -choice.nearness(path))
                .thenComparingInt(path -> Collections.frequency(siblings.ports(), path.name()))
                .thenComparing(path -> path.name().equals(siblings.replaced()));
    }
}
