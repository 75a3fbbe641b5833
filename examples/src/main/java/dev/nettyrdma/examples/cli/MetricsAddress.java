package dev.nettyrdma.examples.cli;

import java.net.InetSocketAddress;
import picocli.CommandLine.ITypeConverter;
import picocli.CommandLine.TypeConversionException;

/** Parses PORT or HOST:PORT. A host alone is refused, because the default port is the example's own. */
public final class MetricsAddress implements ITypeConverter<InetSocketAddress> {
    @Override
    public InetSocketAddress convert(String text) {
        if (!text.strip().matches("(\\[.*]:|[^:]*:)?\\d+")) {
            throw new TypeConversionException("'" + text + "' is not PORT or HOST:PORT, such as 9464 or 0.0.0.0:9464");
        }
        return new Addresses().convert(text);
    }
}
