package dev.nettyrdma.testing;

import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.List;
import java.util.stream.Stream;

/** Reads the manual, so that a test can hold it to the code. */
public final class Docs {
    private Docs() {}

    /** Returns the top of the repository. */
    public static Path root() {
        Path root = Path.of("").toAbsolutePath();
        while (!Files.isRegularFile(root.resolve("mvnw"))) {
            root = root.getParent();
        }
        return root;
    }

    /**
     * Returns the cells, without back quotes, of each row of the tables whose header starts as given. A row that starts
     * in bold is a subheading, and is left out.
     */
    public static List<List<String>> rows(String page, String header) throws IOException {
        return Stream.of(Files.readString(root().resolve("docs").resolve(page)).split("\n\n"))
                .filter(block -> block.startsWith(header))
                .flatMap(table -> table.lines().skip(2))
                .filter(line -> !line.startsWith("| **"))
                .map(line -> Stream.of(line.replace("`", "").substring(1).split("\\|"))
                        .map(String::strip)
                        .toList())
                .toList();
    }
}
