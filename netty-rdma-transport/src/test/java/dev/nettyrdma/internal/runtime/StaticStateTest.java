package dev.nettyrdma.internal.runtime;

import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaAccess;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaField;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import dev.nettyrdma.Lane;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.atomic.AtomicBoolean;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Test;

/** {@link RdmaRuntime} owns what the process shares, so nothing else may keep state in a static field. */
class StaticStateTest {
    /** By reason. */
    private static final Map<String, List<String>> EXCEPTIONS = Map.of(
            "the owner itself", List.of("RdmaRuntime.INSTANCE", "SharedState.INSTANCE"),
            "mirrors what the kernel or the JVM keeps for the process",
                    List.of(
                            "MemoryLock.exempt",
                            "Pages.MAPPED_BYTES",
                            "Sources.agent",
                            "Sources.properties",
                            "Sources.VARIABLES"),
            "per thread", List.of("Chunk.RECYCLER", "SlabByteBuf.RECYCLER", "ForeignMemory.RUNS_LOOP"),
            "only keeps a warning from being logged twice", List.of("PendingAccept.WARNED", "Refusals.LOGGED"),
            "never written after its class has loaded",
                    List.of(
                            "RdmaChannelOption.SETTINGS",
                            "FramedSocket.NOTHING",
                            "MarkerFilter.NOTHING",
                            "Peers.ANY_ADDRESS"),
            "no use depends on an earlier one",
                    List.of(
                            "CallerEventLoop.INSTANCE",
                            "Doorbell.BYTES",
                            "PlainConnection.LINGER_THREADS",
                            "RemoteMemory.OTHER_THREAD",
                            "ShmHandshake.RANDOM",
                            "Trunks.RANDOM"));

    private static final Pattern CONSTANT_TYPES =
            Pattern.compile("java.lang.(Object|String|Class|Throwable|System.Logger|invoke..*|foreign..*Layout.*)"
                    + "|java.time.Duration|java.nio.file.Path|java.net.InetAddress|java.util.(UUID|regex.Pattern|concurrent.atomic..*FieldUpdater)"
                    + "|io.netty.channel.(ChannelOption|ChannelMetadata)");
    /** Addresses of functions and the like. Memory that is written is no constant, and needs an arena. */
    private static final Pattern CONSTANT_UNLESS_ALLOCATED =
            Pattern.compile("java.util.(List|Set|Map)|java.lang.foreign.MemorySegment");

    private static final Pattern ALLOCATIONS = Pattern.compile(
            "java.util..*(List|Set|Map|Queue|Deque).(<init>|newKeySet).*|java.lang.foreign.Arena.allocate.*");

    @Test
    void onlyTheListedFieldsHoldState() {
        JavaClasses main = new ClassFileImporter()
                .importUrl(Lane.class.getProtectionDomain().getCodeSource().getLocation());

        assertThat(stateIn(main))
                .contains("RdmaRuntime.INSTANCE")
                .isSubsetOf(EXCEPTIONS.values().stream().flatMap(List::stream).toList());
    }

    @Test
    void findsEachKindOfState() {
        assertThat(stateIn(new ClassFileImporter().importClasses(Offender.class)))
                .containsExactlyInAnyOrder("Offender.counter", "Offender.FLAG", "Offender.TABLE", "Offender.CACHE");
    }

    private static List<String> stateIn(JavaClasses classes) {
        return classes.stream()
                .filter(type -> !type.getPackageName().contains(".bindings"))
                .flatMap(type -> type.getFields().stream())
                .filter(field -> field.getModifiers().contains(JavaModifier.STATIC)
                        && !field.getName().contains("$"))
                .filter(field -> !isConstant(field))
                .map(field -> field.getOwner().getSimpleName() + "." + field.getName())
                .toList();
    }

    private static boolean isConstant(JavaField field) {
        JavaClass type = field.getRawType();
        if (!field.getModifiers().contains(JavaModifier.FINAL)) {
            return false;
        }
        if (CONSTANT_UNLESS_ALLOCATED.matcher(type.getName()).matches()) {
            return !isAllocated(field);
        }
        return type.isPrimitive()
                || type.isEnum()
                || type.isRecord()
                || CONSTANT_TYPES.matcher(type.getName()).matches();
    }

    /** Whether the field's declaration makes a mutable collection, or allocates memory. */
    private static boolean isAllocated(JavaField field) {
        return field.getOwner().getStaticInitializer().stream().anyMatch(initializer -> {
            int line = initializer.getFieldAccesses().stream()
                    .filter(access -> access.getName().equals(field.getName()))
                    .mapToInt(JavaAccess::getLineNumber)
                    .min()
                    .orElseThrow();
            // A declaration that is wrapped has its value on the next line.
            return initializer.getCallsFromSelf().stream()
                    .filter(call -> call.getLineNumber() == line || call.getLineNumber() == line + 1)
                    .anyMatch(call ->
                            ALLOCATIONS.matcher(call.getTarget().getFullName()).matches());
        });
    }

    static final class Offender {
        static final List<String> NAMES = List.of("a constant");
        static final AtomicBoolean FLAG = new AtomicBoolean();
        static final long[] TABLE = new long[1];
        static final Map<String, String> CACHE = new HashMap<>();
        static int counter;

        private Offender() {}
    }
}
