package dev.nettyrdma.examples.cli;

import java.net.InetSocketAddress;
import java.net.UnknownHostException;
import java.util.Objects;
import java.util.regex.Matcher;
import java.util.regex.Pattern;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Parses HOST, PORT or HOST:PORT, where an IPv6 host that has a port is in brackets. The default host is loopback. */
public final class Addresses implements ITypeConverter<InetSocketAddress> {
    public static final String DEFAULT = "127.0.0.1:7471";

    private static final String DEFAULT_HOST = "127.0.0.1";
    private static final int DEFAULT_PORT = 7471;
    private static final Pattern HOST_AND_PORT = Pattern.compile("(?:\\[([^\\]\\s]+)]|([\\w.-]+))?(?::(\\d{1,5}))?");

    /** Gives an unresolved address: a name that cannot be looked up is no syntax error. */
    @Override
    public InetSocketAddress convert(String argument) {
        String text = argument.strip();
        if (text.matches("\\d+")) {
            text = ":" + text;
        } else if (text.matches("\\p{XDigit}*:\\p{XDigit}*:[\\w:.%]*")) {
            text = "[" + text + "]";
        }
        Matcher parts = HOST_AND_PORT.matcher(text);
        if (!text.isEmpty() && parts.matches()) {
            String host = Objects.requireNonNullElse(
                    parts.group(1), Objects.requireNonNullElse(parts.group(2), DEFAULT_HOST));
            int port = parts.group(3) == null ? DEFAULT_PORT : Integer.parseInt(parts.group(3));
            if (port <= 65535) {
                return InetSocketAddress.createUnresolved(host, port);
            }
        }
        throw new TypeConversionException(
                "'" + argument + "' is not HOST, PORT, HOST:PORT or [IPV6]:PORT with a port up to 65535");
    }

    public static InetSocketAddress resolve(InetSocketAddress address) throws UnknownHostException {
        InetSocketAddress resolved = new InetSocketAddress(address.getHostString(), address.getPort());
        if (resolved.isUnresolved()) {
            throw new UnknownHostException("unknown host '" + address.getHostString() + "'");
        }
        return resolved;
    }
}
