package dev.nettyrdma.agent;

import static org.assertj.core.api.Assertions.assertThat;

import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import javax.tools.ToolProvider;

/** A program under {@code src/it}, compiled against its released libraries from Maven Central. */
record Application(String classPath) {
    private static final Path ROOT = Path.of("..").toAbsolutePath().normalize();

    static Application named(String name) throws Exception {
        Path output = Files.createDirectories(Path.of("target/it", name).toAbsolutePath());
        String libraries = libraries(name);
        int status = ToolProvider.getSystemJavaCompiler()
                .run(
                        null,
                        null,
                        null,
                        "-proc:none",
                        "-nowarn",
                        "-d",
                        output.toString(),
                        "-cp",
                        libraries,
                        "src/it/" + name + "/App.java");
        assertThat(status).as("javac's exit status").isZero();
        return new Application(output + File.pathSeparator + libraries);
    }

    /** The list is kept outside the module, whose build directory a test run deletes. */
    static String libraries(String name) throws Exception {
        Path pom = Path.of("src/it", name, "pom.xml").toAbsolutePath();
        Path list = ROOT.resolve("target/it/" + name + "-"
                + Integer.toHexString(Files.readString(pom).hashCode()));
        if (!Files.exists(list)) {
            ProcessBuilder maven = new ProcessBuilder(
                    ROOT + "/mvnw",
                    "-B",
                    "-q",
                    "-f",
                    pom.toString(),
                    "org.apache.maven.plugins:maven-dependency-plugin:3.11.0:build-classpath",
                    "-Dmdep.outputFile=" + list);
            maven.environment().put("JAVA_HOME", System.getProperty("java.home"));
            new Program(maven.directory(ROOT.toFile())).finish();
        }
        return Files.readString(list);
    }
}
