package dev.nettyrdma.internal.verbs;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaMethodCall;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.io.Writer;
import java.lang.foreign.GroupLayout;
import java.lang.foreign.UnionLayout;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Set;
import java.util.TreeSet;
import java.util.regex.Pattern;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/**
 * The bindings describe x86-64 with glibc. This has the C compiler check, for arm64, every field, size and constant of
 * them that the transport uses. {@code ./run test --arm64} runs it.
 */
@Tag("layouts")
class LayoutTest {
    private static final String BINDINGS = "dev.nettyrdma.internal.bindings";
    /** The uses that add {@link Abi#BEHIND_MUTEX}. */
    private static final Pattern BEHIND_MUTEX =
            Pattern.compile("ibv_qp_ex\\.wr_.*|ibv_context\\.abi_compat|verbs_context\\.sizeof");

    @ParameterizedTest
    @ValueSource(booleans = {true, false})
    void whatIsUsedHoldsOnArm64(boolean glibc) throws Exception {
        assertThat(compile(glibc, Abi.behindMutex("aarch64", glibc))).isEmpty();
    }

    @Test
    void theOtherLibrarysMutexWouldBeWrong() throws Exception {
        assertThat(compile(false, Abi.behindMutex("aarch64", true))).contains("ibv_qp_ex.wr_id");
    }

    /** Returns the compiler's complaints. */
    private static String compile(boolean glibc, long behindMutex) throws Exception {
        Set<String> checks = new TreeSet<>();
        for (JavaClass user : new ClassFileImporter()
                .withImportOption(location -> !location.contains("test-classes") && !location.contains("/bindings/"))
                .importPackages("dev.nettyrdma.internal")) {
            for (JavaMethodCall call : user.getMethodCallsFromSelf()) {
                if (call.getTargetOwner().getPackageName().startsWith(BINDINGS)) {
                    checks.add(check(
                            Class.forName(call.getTargetOwner().getName(), false, LayoutTest.class.getClassLoader()),
                            call.getName(),
                            behindMutex));
                }
            }
        }
        assertThat(checks).hasSizeGreaterThan(200);
        List<String> command = new ArrayList<>(List.of("aarch64-linux-gnu-gcc", "-fsyntax-only", "-w", "-xc", "-"));
        if (!glibc) {
            command.addAll(List.of(
                    "-nostdinc",
                    "-isystem",
                    System.getProperty("test.musl.headers"),
                    "-idirafter",
                    "/usr/aarch64-linux-gnu/include"));
        }
        command.addAll(List.of("-idirafter", "/usr/include"));
        Process compiler = new ProcessBuilder(command).redirectErrorStream(true).start();
        try (Writer source = compiler.outputWriter(UTF_8)) {
            source.write(Files.readString(Path.of(System.getProperty("test.bindings.header"))));
            source.write("#if " + (glibc ? "!" : "") + "defined __GLIBC__\n#error the wrong C library\n#endif\n");
            source.write(String.join("\n", checks));
        }
        return new String(compiler.getInputStream().readAllBytes(), UTF_8);
    }

    private static String check(Class<?> owner, String method, long behindMutex) throws Exception {
        if (owner.getNestHost().getSimpleName().startsWith("Lib")) {
            return method.matches("[A-Z][A-Z0-9_]*")
                    ? holds(
                            "(int) (" + method + ") == "
                                    + ((Number) owner.getMethod(method).invoke(null)).intValue(),
                            method)
                    : "";
        }
        // A nested class is a member of the struct around it, of the same name.
        String member = "";
        Class<?> struct = owner;
        for (; struct.getEnclosingClass() != null; struct = struct.getEnclosingClass()) {
            member = struct.getSimpleName() + (member.isEmpty() ? "" : "." + member);
        }
        String type = (layoutOf(struct) instanceof UnionLayout ? "union " : "struct ") + struct.getSimpleName();
        String field = method.replace("$offset", "");
        String use = struct.getSimpleName() + "." + (member.isEmpty() ? "" : member + ".") + field;
        long shift = BEHIND_MUTEX.matcher(use).matches() ? behindMutex : 0;
        if (Set.of("sizeof", "allocate", "allocateArray", "asSlice", "layout", "reinterpret")
                .contains(method)) {
            return holds("sizeof(" + type + ") == " + (layoutOf(struct).byteSize() + shift), use);
        }
        long offset = (long) owner.getMethod(field + "$offset").invoke(null) + shift;
        String path = member.isEmpty() ? field : member + "." + field;
        String base = member.isEmpty() ? "0" : "__builtin_offsetof(" + type + ", " + member + ")";
        return holds("__builtin_offsetof(" + type + ", " + path + ") - " + base + " == " + offset, use);
    }

    private static GroupLayout layoutOf(Class<?> struct) throws Exception {
        return (GroupLayout) struct.getMethod("layout").invoke(null);
    }

    private static String holds(String condition, String name) {
        return "_Static_assert(" + condition + ", \"" + name + "\");";
    }
}
