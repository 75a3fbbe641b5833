package dev.nettyrdma;

import static com.tngtech.archunit.core.domain.JavaClass.Predicates.resideInAnyPackage;
import static com.tngtech.archunit.lang.conditions.ArchConditions.be;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.classes;
import static com.tngtech.archunit.lang.syntax.ArchRuleDefinition.noClasses;
import static org.assertj.core.api.Assertions.assertThat;

import com.tngtech.archunit.base.DescribedPredicate;
import com.tngtech.archunit.core.domain.JavaClass;
import com.tngtech.archunit.core.domain.JavaClasses;
import com.tngtech.archunit.core.domain.JavaModifier;
import com.tngtech.archunit.core.importer.ClassFileImporter;
import java.util.List;
import java.util.Set;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** Dependencies point one way. */
class ArchitectureTest {
    private static final String ROOT = "dev.nettyrdma";
    private static final String BASE = "settings stats";
    private static final String LANE = BASE + " link loop memory netty os";
    private static final String VERBS_LANE = LANE + " lane.nic verbs bindings";

    /** Everything below the root package, lowest first. A layer may also use the root package's value types. */
    static final List<Layer> LAYERS = List.of(
            new Layer("bindings", ""),
            new Layer("settings", ""),
            new Layer("stats", ""),
            new Layer("os", "bindings"),
            new Layer("loop", BASE),
            new Layer("netty", "loop"),
            new Layer("memory", BASE + " netty os"),
            new Layer("verbs", BASE + " bindings memory os"),
            new Layer("link", BASE + " loop memory netty"),
            new Layer("control", BASE + " link"),
            new Layer("stream", BASE + " control link loop memory netty"),
            new Layer("onesided", BASE + " link loop memory stream"),
            new Layer("trunk", BASE + " control link loop memory stream"),
            new Layer("connection", BASE + " control link loop memory netty onesided stream trunk"),
            new Layer("lane.tcp", LANE),
            new Layer("lane.shm", LANE),
            new Layer("lane.nic", VERBS_LANE),
            new Layer("lane.rc", VERBS_LANE),
            new Layer("lane.srd", VERBS_LANE),
            new Layer("runtime", VERBS_LANE + " lane"),
            new Layer("upgrade", LANE + " connection lane.shm lane.tcp"),
            new Layer("channel", LANE + " connection lane.nic lane.shm lane.tcp runtime upgrade"));

    private static final String EDGES = "metrics reactor vertx";

    private static final JavaClasses MAIN = new ClassFileImporter()
            .importUrl(Lane.class.getProtectionDomain().getCodeSource().getLocation());

    private static final DescribedPredicate<JavaClass> VALUE_TYPES = DescribedPredicate.describe(
            "enums, records and events of the root package",
            type -> type.getPackageName().equals(ROOT) && isValueType(type.getBaseComponentType()));

    record Layer(String name, String mayUse) {}

    @ParameterizedTest
    @FieldSource("LAYERS")
    void aLayerUsesOnlyThoseBelowIt(Layer layer) {
        noClasses()
                .that(in(layer.name()))
                .should()
                .dependOnClassesThat(resideInAnyPackage(ROOT + "..")
                        .and(DescribedPredicate.not(
                                in(layer.name() + " " + layer.mayUse()).or(VALUE_TYPES))))
                .allowEmptyShould(true)
                .check(MAIN);
    }

    @Test
    void everyPackageHasItsPlace() {
        String layers = String.join(" ", LAYERS.stream().map(Layer::name).toList());
        classes()
                .should(be(in(layers + " " + EDGES).or(resideInAnyPackage(ROOT))))
                .check(MAIN);
    }

    @Test
    void onlyTheNativeLayersUseTheBindings() {
        noClasses()
                .that(in(EDGES).or(resideInAnyPackage(ROOT)))
                .should()
                .dependOnClassesThat(in("bindings"))
                .check(MAIN);
    }

    @Test
    void nothingDependsOnAnEdge() {
        for (String edge : EDGES.split(" ", -1)) {
            noClasses()
                    .that(DescribedPredicate.not(in(edge)))
                    .should()
                    .dependOnClassesThat(in(edge))
                    .check(MAIN);
        }
    }

    @Test
    void theCoreNeedsOnlyNettyAndTheJdk() {
        classes()
                .that(DescribedPredicate.not(in(EDGES)))
                .should()
                .onlyDependOnClassesThat(resideInAnyPackage(
                        "",
                        ROOT + "..",
                        "java..",
                        "org.jspecify..",
                        "io.netty.buffer..",
                        "io.netty.channel..",
                        "io.netty.util.."))
                .check(MAIN);
    }

    @Test
    void theApiNamesNoInternalType() {
        DescribedPredicate<JavaClass> exported = in(EDGES).or(resideInAnyPackage(ROOT));
        assertThat(MAIN.that(exported).stream()
                        .filter(type -> isVisible(type.getModifiers()))
                        .flatMap(type -> type.getMembers().stream())
                        .filter(member -> isVisible(member.getModifiers())))
                .isNotEmpty()
                .filteredOn(member -> member.getAllInvolvedRawTypes().stream()
                        .filter(resideInAnyPackage(ROOT + ".."))
                        .anyMatch(type -> !exported.test(type) || !isVisible(type.getModifiers())))
                .isEmpty();
    }

    /** The socket channel and its superclasses are the exception: Netty's {@code AbstractUnsafe} is visible to subclasses only. */
    @Test
    void onePackageKnowsNettysInternals() {
        noClasses()
                .that(DescribedPredicate.not(in("netty")))
                .and()
                .haveNameNotMatching("dev.nettyrdma.(Abstract.*Channel.*|RdmaSocketChannel)")
                .should()
                .dependOnClassesThat()
                .haveNameMatching("io.netty.(util.internal..*|channel.(Channel.Unsafe|ChannelOutboundBuffer.*"
                        + "|epoll.EpollIo(Handle|Ops|Event)|unix.(?!UnixChannelOption).*))")
                .check(MAIN);
    }

    private static DescribedPredicate<JavaClass> in(String layers) {
        return resideInAnyPackage(Stream.of(layers.strip().split(" "))
                .map(layer -> ROOT + (List.of(EDGES.split(" ")).contains(layer) ? "." : ".internal.") + layer + "..")
                .toArray(String[]::new));
    }

    private static boolean isVisible(Set<JavaModifier> modifiers) {
        return !modifiers.contains(JavaModifier.SYNTHETIC)
                && (modifiers.contains(JavaModifier.PUBLIC) || modifiers.contains(JavaModifier.PROTECTED));
    }

    private static boolean isValueType(JavaClass type) {
        return type.isEnum() || type.isRecord() || type.getName().endsWith("Event");
    }
}
