package dev.nettyrdma;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.testing.Docs;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Locale;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What the manual points at exists. */
class DocsTest {
    private static final Path ROOT = Docs.root();
    private static final Pattern CODE_BLOCK = Pattern.compile("(?ms)^```.*?^```");
    private static final Pattern RELATIVE_LINK = Pattern.compile("]\\((?!https?:)([^)#]*)(?:#([^)]+))?\\)");
    private static final Pattern HEADING = Pattern.compile("(?m)^#+ (.+)");
    /** Such as {@code Outbound} or {@code Outbound.flush}. Names in capitals alone are lanes and constants. */
    private static final Pattern CLASS_AND_MEMBER = Pattern.compile("`([A-Z][a-z]\\w*)(?:\\.(\\w+))?`");

    @Test
    void everyRelativeLinkLeadsToAFileAndAHeading() throws IOException {
        List<Path> pages = new ArrayList<>(filesUnder("docs", ".md"));
        pages.addAll(List.of(ROOT.resolve("README.md"), ROOT.resolve("CONTRIBUTING.md")));
        List<String> broken = new ArrayList<>();
        List<Path> targets = new ArrayList<>();
        for (Path page : pages) {
            for (MatchResult link : find(RELATIVE_LINK, page)) {
                Path target = link.group(1).isEmpty() ? page : page.resolveSibling(link.group(1));
                targets.add(target.normalize());
                if (!Files.exists(target) || (link.group(2) != null && !hasHeading(target, link.group(2)))) {
                    broken.add(ROOT.relativize(page) + ": " + link.group());
                }
            }
        }
        assertThat(broken).isEmpty();
        assertThat(targets).as("the pages that a link leads to").containsAll(pages);
    }

    @ParameterizedTest
    @ValueSource(strings = {"CONTRIBUTING.md", "docs/internals/architecture.md"})
    void everyClassAndMemberThatIsNamedExists(String page) throws IOException {
        List<Path> sources = new ArrayList<>(filesUnder("netty-rdma-transport/src", ".java"));
        sources.addAll(filesUnder("netty-rdma-agent/src", ".java"));
        List<MatchResult> names = find(CLASS_AND_MEMBER, ROOT.resolve(page));
        List<String> missing = new ArrayList<>();
        for (MatchResult name : names) {
            if (!exists(sources, name.group(1), name.group(2))) {
                missing.add(name.group());
            }
        }
        assertThat(names).isNotEmpty();
        assertThat(missing).isEmpty();
    }

    private static boolean exists(List<Path> sources, String type, String member) throws IOException {
        // A declaration has a type before the name. A call has a dot, a bracket, an operator or "return".
        Pattern declaration = Pattern.compile("[\\w>\\]](?<!return) " + member + "(\\(| =|;)");
        for (Path source : sources) {
            if (source.endsWith(type + ".java")
                    && (member == null
                            || declaration.matcher(Files.readString(source)).find())) {
                return true;
            }
        }
        return false;
    }

    /** Makes anchors from headings as GitHub does. */
    private static boolean hasHeading(Path page, String anchor) throws IOException {
        return find(HEADING, page).stream()
                .map(heading -> heading.group(1).toLowerCase(Locale.ROOT))
                .anyMatch(text ->
                        text.replaceAll("[^\\w -]", "").replace(' ', '-').equals(anchor));
    }

    private static List<MatchResult> find(Pattern pattern, Path page) throws IOException {
        String prose = CODE_BLOCK.matcher(Files.readString(page)).replaceAll("");
        return pattern.matcher(prose).results().toList();
    }

    private static List<Path> filesUnder(String directory, String suffix) throws IOException {
        try (Stream<Path> files = Files.walk(ROOT.resolve(directory))) {
            return files.filter(file -> file.toString().endsWith(suffix)).toList();
        }
    }
}
