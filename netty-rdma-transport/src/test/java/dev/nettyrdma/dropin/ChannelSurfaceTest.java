package dev.nettyrdma.dropin;

import static dev.nettyrdma.testing.OrdinaryServer.LOOPBACK;
import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.RdmaServerSocketChannel;
import dev.nettyrdma.RdmaSocketChannel;
import dev.nettyrdma.testing.Await;
import dev.nettyrdma.testing.Echo;
import dev.nettyrdma.testing.Rig;
import io.netty.channel.Channel;
import io.netty.channel.ChannelOption;
import io.netty.channel.unix.UnixChannelOption;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.ValueSource;

/** What frameworks do with a channel class besides sending bytes. */
class ChannelSurfaceTest {
    /** A public method that is declared only in a package-private superclass cannot be invoked by reflection. */
    @ParameterizedTest
    @ValueSource(classes = {RdmaSocketChannel.class, RdmaServerSocketChannel.class})
    void publicMethodsCanBeCalledByReflection(Class<? extends Channel> type) throws Exception {
        Channel channel = type.getConstructor().newInstance();
        try {
            for (Method listed : type.getMethods()) {
                Method found = type.getMethod(listed.getName(), listed.getParameterTypes());
                assertThat(found.canAccess(Modifier.isStatic(found.getModifiers()) ? null : channel))
                        .as("%s", found)
                        .isTrue();
            }
            assertThat(type.getMethod("isOpen").invoke(channel)).isEqualTo(true);
        } finally {
            channel.unsafe().closeForcibly();
        }
    }

    @Test
    void twoListenersShareAPortWithSoReuseport() throws Exception {
        try (Rig rig = new Rig()) {
            rig.server.option(UnixChannelOption.SO_REUSEPORT, true).childHandler(new Echo());
            Channel first = rig.server.bind(LOOPBACK, 0).sync().channel();
            Await.result(rig.server.bind(first.localAddress()));
            Await.result(first.close());

            assertThat(rig.connect(first.localAddress()).isActive()).isTrue();
        }
    }

    @Test
    void aListenersOptionsAreReadBack() throws Exception {
        try (Rig rig = new Rig()) {
            rig.server.option(ChannelOption.SO_BACKLOG, 17).option(ChannelOption.SO_RCVBUF, 1);

            assertThat(rig.listen(_ -> {}).config().getOptions())
                    .containsEntry(ChannelOption.SO_BACKLOG, 17)
                    .containsEntry(ChannelOption.SO_REUSEADDR, true)
                    .containsEntry(ChannelOption.SO_RCVBUF, 4096);
        }
    }
}
