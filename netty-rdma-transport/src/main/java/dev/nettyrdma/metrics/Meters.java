package dev.nettyrdma.metrics;

import io.micrometer.core.instrument.FunctionCounter;
import io.micrometer.core.instrument.FunctionTimer;
import io.micrometer.core.instrument.Gauge;
import io.micrometer.core.instrument.Meter;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.Tags;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.function.DoubleSupplier;
import java.util.function.LongSupplier;
import org.jspecify.annotations.Nullable;

/** Registers meters that share some tags, and adds them to {@code registered}. Names are given without the prefix. */
record Meters(MeterRegistry registry, Tags tags, List<Meter> registered) {
    private static final String PREFIX = "netty.rdma.";
    /** Micrometer holds a meter's subject weakly and its function strongly, so the functions carry the state. */
    private static final Object SUBJECT = new Object();

    Meters with(String key, String value) {
        return new Meters(registry, tags.and(key, value), registered);
    }

    void counter(String name, @Nullable String unit, String description, DoubleSupplier value) {
        registered.add(FunctionCounter.builder(PREFIX + name, SUBJECT, _ -> value.getAsDouble())
                .baseUnit(unit)
                .description(description)
                .tags(tags)
                .register(registry));
    }

    void gauge(String name, @Nullable String unit, String description, DoubleSupplier value) {
        registered.add(Gauge.builder(PREFIX + name, SUBJECT, _ -> value.getAsDouble())
                .baseUnit(unit)
                .description(description)
                .tags(tags)
                .register(registry));
    }

    void timer(String name, String description, LongSupplier count, DoubleSupplier totalNs) {
        registered.add(FunctionTimer.builder(
                        PREFIX + name,
                        SUBJECT,
                        _ -> count.getAsLong(),
                        _ -> totalNs.getAsDouble(),
                        TimeUnit.NANOSECONDS)
                .description(description)
                .tags(tags)
                .register(registry));
    }
}
