<?xml version="1.0" encoding="UTF-8"?>
<project xmlns="http://maven.apache.org/POM/4.0.0" xmlns:xsi="http://www.w3.org/2001/XMLSchema-instance"
         xsi:schemaLocation="http://maven.apache.org/POM/4.0.0 https://maven.apache.org/xsd/maven-4.0.0.xsd">
  <modelVersion>4.0.0</modelVersion>

  <groupId>dev.nettyrdma</groupId>
  <artifactId>netty-rdma-parent</artifactId>
  <version>0.1.0-SNAPSHOT</version>
  <packaging>pom</packaging>

  <name>netty-rdma</name>
  <description>An RDMA and shared-memory transport for Netty</description>
  <licenses>
    <license>
      <name>Apache-2.0</name>
      <url>https://www.apache.org/licenses/LICENSE-2.0.txt</url>
    </license>
  </licenses>

  <modules>
    <module>netty-rdma-transport</module>
    <module>netty-rdma-agent</module>
    <module>examples</module>
  </modules>

  <properties>
    <maven.compiler.release>25</maven.compiler.release>
    <project.build.sourceEncoding>UTF-8</project.build.sourceEncoding>
    <project.build.outputTimestamp>2026-12-25T00:00:00Z</project.build.outputTimestamp>

    <netty.version>4.2.21.Final</netty.version>
    <micrometer.version>1.18.0</micrometer.version>
    <reactor-netty.version>1.4.0</reactor-netty.version>
    <vertx.version>5.2.3</vertx.version>
    <grpc.version>1.85.1</grpc.version>

    <!-- Left out: what FFM, Netty's class hierarchy and third-party jars make unavoidable.
         "exports" would force JSpecify on modular users; ArchitectureTest keeps internal types out of the API. -->
    <lint.javac>-Xlint:all,-restricted,-this-escape,-serial,-try,-processing,-classfile,-exports,-requires-automatic,-requires-transitive-automatic</lint.javac>
    <!-- Left out: checks at odds with Netty idiom (a future from nearly every call, buffers compared by identity),
         and those that ask for annotations from a library that we do not depend on. -->
    <lint.errorprone>-Xplugin:ErrorProne -XepExcludedPaths:.*/native/generated/.* -Xep:FutureReturnValueIgnored:OFF -Xep:ReferenceEquality:OFF -Xep:EnumOrdinal:OFF -Xep:AddressSelection:OFF -Xep:InlineMeSuggester:OFF -Xep:DoNotCallSuggester:OFF</lint.errorprone>

    <!-- Every buffer is tracked, but without a stack trace for each read and write. scripts/test.sh has the same flags. -->
    <test.jvm.args>-ea --enable-native-access=ALL-UNNAMED -Dio.netty.leakDetection.level=paranoid -Dio.netty.leakDetection.acquireAndReleaseOnly=true</test.jvm.args>
    <!-- -Dtest.full=true also runs the tests tagged "full", and raises the counts of those that read the property. -->
    <test.full>false</test.full>
    <test.excluded.tags>full,guest-full</test.excluded.tags>
    <!-- Linking each string concatenation at run time would slow a new JVM's first connection. -->
    <javac.strings>-XDstringConcat=inline</javac.strings>
    <test.tier>host</test.tier>
    <test.heavy.tags>apps</test.heavy.tags>
    <skipTests>false</skipTests>
    <skipHostTests>${skipTests}</skipHostTests>
    <skipSimTests>${skipTests}</skipSimTests>
  </properties>

  <dependencyManagement>
    <dependencies>
      <dependency>
        <groupId>io.netty</groupId>
        <artifactId>netty-bom</artifactId>
        <version>${netty.version}</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
      <dependency>
        <groupId>org.junit</groupId>
        <artifactId>junit-bom</artifactId>
        <version>5.14.5</version>
        <type>pom</type>
        <scope>import</scope>
      </dependency>
    </dependencies>
  </dependencyManagement>

  <dependencies>
    <dependency>
      <groupId>org.jspecify</groupId>
      <artifactId>jspecify</artifactId>
      <version>1.0.1</version>
      <optional>true</optional>
    </dependency>
    <dependency>
      <groupId>org.junit.jupiter</groupId>
      <artifactId>junit-jupiter</artifactId>
      <scope>test</scope>
    </dependency>
    <!-- Runs the tiers that Maven does not: in the guest, and on hardware. -->
    <dependency>
      <groupId>org.junit.platform</groupId>
      <artifactId>junit-platform-console</artifactId>
      <scope>test</scope>
    </dependency>
    <dependency>
      <groupId>org.assertj</groupId>
      <artifactId>assertj-core</artifactId>
      <version>3.27.7</version>
      <scope>test</scope>
    </dependency>
  </dependencies>

  <build>
    <resources>
      <resource>
        <directory>src/main/resources</directory>
      </resource>
      <resource>
        <directory>${maven.multiModuleProjectDirectory}</directory>
        <includes>
          <include>LICENSE</include>
        </includes>
        <targetPath>META-INF</targetPath>
      </resource>
    </resources>

    <pluginManagement>
      <plugins>
        <plugin>
          <artifactId>maven-clean-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-resources-plugin</artifactId>
          <version>3.5.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-jar-plugin</artifactId>
          <version>3.5.1</version>
        </plugin>
        <plugin>
          <artifactId>maven-install-plugin</artifactId>
          <version>3.2.0</version>
        </plugin>
        <plugin>
          <artifactId>maven-deploy-plugin</artifactId>
          <version>3.2.0</version>
        </plugin>
      </plugins>
    </pluginManagement>

    <plugins>
      <plugin>
        <groupId>com.diffplug.spotless</groupId>
        <artifactId>spotless-maven-plugin</artifactId>
        <version>3.11.0</version>
        <configuration>
          <java>
            <includes>
              <include>src/**/*.java</include>
            </includes>
            <palantirJavaFormat>
              <version>2.103.0</version>
            </palantirJavaFormat>
          </java>
        </configuration>
        <executions>
          <execution>
            <phase>validate</phase>
            <goals>
              <goal>check</goal>
            </goals>
          </execution>
        </executions>
      </plugin>

      <plugin>
        <artifactId>maven-compiler-plugin</artifactId>
        <version>3.16.0</version>
        <configuration>
          <compilerArgs>
            <arg>${lint.javac}</arg>
            <arg>-Werror</arg>
            <arg>${javac.strings}</arg>
            <arg>-XDcompilePolicy=simple</arg>
            <arg>--should-stop=ifError=FLOW</arg>
          </compilerArgs>
          <annotationProcessorPaths>
            <path>
              <groupId>com.google.errorprone</groupId>
              <artifactId>error_prone_core</artifactId>
              <version>2.53.0</version>
            </path>
            <path>
              <groupId>com.uber.nullaway</groupId>
              <artifactId>nullaway</artifactId>
              <version>0.14.4</version>
            </path>
          </annotationProcessorPaths>
        </configuration>
        <executions>
          <execution>
            <id>default-compile</id>
            <configuration>
              <compilerArgs combine.children="append">
                <arg>${lint.errorprone} -Xep:NullAway:ERROR -XepOpt:NullAway:AnnotatedPackages=dev.nettyrdma -XepOpt:NullAway:UnannotatedSubPackages=dev.nettyrdma.internal.bindings -XepOpt:NullAway:JSpecifyMode=true -XepOpt:NullAway:AssertsEnabled=true</arg>
              </compilerArgs>
            </configuration>
          </execution>
          <execution>
            <id>default-testCompile</id>
            <configuration>
              <useModulePath>false</useModulePath>
              <compilerArgs combine.children="append">
                <arg>${lint.errorprone} -Xep:NullAway:OFF</arg>
              </compilerArgs>
            </configuration>
          </execution>
        </executions>
      </plugin>

      <!-- The class paths with which ./run starts the examples and the console launcher. -->
      <plugin>
        <artifactId>maven-dependency-plugin</artifactId>
        <version>3.11.0</version>
        <executions>
          <execution>
            <id>runtime-class-path</id>
            <phase>compile</phase>
            <goals>
              <goal>build-classpath</goal>
            </goals>
            <configuration>
              <includeScope>runtime</includeScope>
              <outputFile>${project.build.directory}/runtime.classpath</outputFile>
            </configuration>
          </execution>
          <execution>
            <id>test-class-path</id>
            <phase>generate-test-resources</phase>
            <goals>
              <goal>build-classpath</goal>
            </goals>
            <configuration>
              <outputFile>${project.build.directory}/test.classpath</outputFile>
            </configuration>
          </execution>
        </executions>
      </plugin>

      <plugin>
        <artifactId>maven-surefire-plugin</artifactId>
        <version>3.5.6</version>
        <configuration>
          <argLine>${test.jvm.args} -Dtest.full=${test.full}</argLine>
          <runOrder>alphabetical</runOrder>
          <useModulePath>false</useModulePath>
          <!-- Tests start further JVMs from java.class.path. -->
          <useManifestOnlyJar>false</useManifestOnlyJar>
          <failIfNoSpecifiedTests>false</failIfNoSpecifiedTests>
          <redirectTestOutputToFile>true</redirectTestOutputToFile>
          <forkedProcessTimeoutInSeconds>1500</forkedProcessTimeoutInSeconds>
        </configuration>
        <executions>
          <execution>
            <id>default-test</id>
            <configuration>
              <skipTests>${skipHostTests}</skipTests>
              <excludedGroups>sim,guest,hardware,layouts,${test.heavy.tags},${test.excluded.tags}</excludedGroups>
              <reportsDirectory>${project.build.directory}/test-reports/${test.tier}</reportsDirectory>
            </configuration>
          </execution>
          <execution>
            <id>sim</id>
            <goals>
              <goal>test</goal>
            </goals>
            <configuration>
              <skipTests>${skipSimTests}</skipTests>
              <groups>sim</groups>
              <excludedGroups>${test.excluded.tags}</excludedGroups>
              <reportsDirectory>${project.build.directory}/test-reports/sim</reportsDirectory>
              <environmentVariables>
                <LD_LIBRARY_PATH>${maven.multiModuleProjectDirectory}/native/simnic/target</LD_LIBRARY_PATH>
              </environmentVariables>
            </configuration>
          </execution>
        </executions>
      </plugin>
    </plugins>
  </build>

  <profiles>
    <profile>
      <id>full</id>
      <activation>
        <property>
          <name>test.full</name>
          <value>true</value>
        </property>
      </activation>
      <properties>
        <test.excluded.tags>guest-full</test.excluded.tags>
      </properties>
    </profile>

    <!-- A test that is asked for by name runs even if it is tagged "full". -->
    <profile>
      <id>named-tests</id>
      <activation>
        <property>
          <name>test</name>
        </property>
      </activation>
      <properties>
        <test.excluded.tags>guest-full</test.excluded.tags>
      </properties>
    </profile>

    <!-- No formatting check, warnings, Error Prone or NullAway. -->
    <profile>
      <id>quick</id>
      <properties>
        <spotless.check.skip>true</spotless.check.skip>
      </properties>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-compiler-plugin</artifactId>
            <configuration combine.self="override"/>
            <executions>
              <execution>
                <id>default-compile</id>
                <configuration>
                  <compilerArgs combine.self="override">
                    <arg>${javac.strings}</arg>
                  </compilerArgs>
                </configuration>
              </execution>
              <execution>
                <id>default-testCompile</id>
                <configuration>
                  <compilerArgs combine.self="override">
                    <arg>${javac.strings}</arg>
                  </compilerArgs>
                </configuration>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>

    <!-- What Maven Central wants beside each jar. -->
    <profile>
      <id>release</id>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-source-plugin</artifactId>
            <version>3.4.0</version>
            <executions>
              <execution>
                <goals>
                  <goal>jar-no-fork</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
          <plugin>
            <artifactId>maven-javadoc-plugin</artifactId>
            <version>3.12.0</version>
            <configuration>
              <doclint>all,-missing</doclint>
              <notimestamp>true</notimestamp>
              <quiet>true</quiet>
              <additionalOptions>--no-fonts</additionalOptions>
            </configuration>
            <executions>
              <execution>
                <goals>
                  <goal>jar</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>

    <profile>
      <id>sign</id>
      <build>
        <plugins>
          <plugin>
            <artifactId>maven-gpg-plugin</artifactId>
            <version>3.2.8</version>
            <executions>
              <execution>
                <goals>
                  <goal>sign</goal>
                </goals>
              </execution>
            </executions>
          </plugin>
        </plugins>
      </build>
    </profile>
  </profiles>
</project>
