package dev.nettyrdma.agent.core;

import dev.nettyrdma.internal.settings.Syntax;
import dev.nettyrdma.internal.settings.Text;
import java.util.List;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/** A set of event loop groups. A group has no name but that of its threads, which a thread dump shows. */
record ThreadNames(String text, List<Pattern> beginnings) {
    static final Syntax<ThreadNames> SYNTAX = new Syntax<>(
            "all, none, or a list of how thread names begin, in which * is any text, such as shuffle-,*worker",
            ThreadNames::parse,
            ThreadNames::text);

    boolean contains(String name) {
        return beginnings.stream().anyMatch(beginning -> beginning.matcher(name).lookingAt());
    }

    /** Not {@link Syntax#items}, because a thread's name may have spaces in it. */
    private static ThreadNames parse(String text) {
        List<String> items = Stream.of(text.replaceFirst("^\\[(.*)]$", "$1").split("[,;]"))
                .map(Text::tidy)
                .filter(item -> !item.isEmpty())
                .toList();
        Syntax.require(!items.isEmpty());
        return new ThreadNames(
                text,
                items.stream()
                        .filter(item -> !item.equalsIgnoreCase("none"))
                        .map(item -> toPattern(item.equalsIgnoreCase("all") ? "*" : item))
                        .toList());
    }

    private static Pattern toPattern(String item) {
        // People who know regular expressions type .* for any text.
        String regex = Stream.of(item.split("\\.?\\*", -1)).map(Pattern::quote).collect(Collectors.joining(".*"));
        return Pattern.compile(regex, Pattern.CASE_INSENSITIVE);
    }
}
