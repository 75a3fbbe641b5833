package dev.nettyrdma.internal.control;

import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import dev.nettyrdma.Lane;
import dev.nettyrdma.internal.control.Control.Refusal;
import dev.nettyrdma.internal.control.Control.SwitchReason;
import dev.nettyrdma.internal.link.ControlSocket;
import dev.nettyrdma.internal.link.LaneException.Reason;
import java.net.ProtocolException;
import java.nio.ByteBuffer;
import java.util.Arrays;
import java.util.HexFormat;
import java.util.List;
import java.util.SplittableRandom;
import java.util.UUID;
import java.util.stream.Stream;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.FieldSource;

/** The golden bytes are wire version 1. They never change. */
class ControlCodecTest {
    @Test
    void messagesAboutRailsComeBackWholeAndDamageIsFound() throws ProtocolException {
        ByteBuffer address = ByteBuffer.wrap(new byte[] {1, 2, 3});
        for (RailMessage message : List.of(
                new RailMessage.Ack(),
                new RailMessage.Ping(),
                new RailMessage.Demand(4, true),
                new RailMessage.Offer(2, -1, address),
                new RailMessage.Answer(2, address),
                new RailMessage.Late(1),
                new RailMessage.Replace(1),
                new RailMessage.Down(1, Reason.TIMEOUT, "why"))) {
            Control.Rail rail = new Control.Rail(1, 2, 3, message);
            byte[] bytes = ControlCodec.encode(rail);
            assertThat(ControlCodec.decode(bytes)).isEqualTo(rail);
            for (int i = 1; i < bytes.length; i++) {
                byte[] damaged = bytes.clone();
                damaged[i] ^= 1;
                assertThatThrownBy(() -> ControlCodec.decode(damaged)).hasMessageContaining("checksum");
            }
        }
        assertThat(HexFormat.of()
                        .formatHex(
                                ControlCodec.encode(new Control.Rail(1, 2, 3, new RailMessage.Offer(4, -1, address)))))
                .matches("0f.{8}" + "01000000" + "02000000" + "03000000" + "03" + "04000000" + "ffffffff"
                        + "0300010203");
    }

    record Golden(Control message, String hex) {
        byte[] bytes() {
            return parse(hex);
        }
    }

    static final List<Golden> GOLDEN = List.of(
            new Golden(
                    new Control.Hello(1, 2, new UUID(3, 4), List.of(Lane.SHM, Lane.RC, Lane.SRD, Lane.TCP), null),
                    "01 0100 0200 0300000000000000 0400000000000000 04 01020300"),
            new Golden(new Control.Welcome(1, true, List.of(Lane.TCP)), "02 0100 01 01 00"),
            new Golden(new Control.Abort("no"), "03 0200 6e6f"),
            new Golden(new Control.Presence(false, List.of(Lane.RC), null), "04 00 01 02"),
            new Golden(
                    new Control.Offer(258, Lane.RC, ByteBuffer.wrap(new byte[] {9, 8}), 0), "05 02010000 02 0200 0908"),
            new Golden(new Control.Answer(1, ByteBuffer.allocate(0)), "06 01000000 0000"),
            new Golden(new Control.Down(1, Reason.PORT_DOWN, "x"), "07 01000000 05 0100 78"),
            new Golden(
                    new Control.Commit(
                            3,
                            Lane.TCP,
                            SwitchReason.FAILOVER,
                            List.of(new Refusal(Lane.SRD, Reason.NO_DEVICE, "y")),
                            null),
                    "08 03000000 00 01 01 03 03 0100 79"),
            new Golden(new Control.Request(Lane.SHM), "09 01"),
            new Golden(new Control.Outcome(""), "0a 0000"),
            new Golden(new Control.CreditRequest(258), "0b 0201000000000000"),
            new Golden(new Control.Exiting(259), "0c 0301000000000000"));

    /** Messages with the fields of wire version 2. */
    static final List<Golden> SHARING = List.of(
            new Golden(
                    new Control.Hello(1, 2, new UUID(3, 4), List.of(Lane.SHM), new UUID(5, 6)),
                    "01 0100 0200 0300000000000000 0400000000000000 01 01 0500000000000000 0600000000000000"),
            new Golden(
                    new Control.Presence(true, List.of(Lane.RC), new UUID(5, 6)),
                    "04 01 01 02 0500000000000000 0600000000000000"),
            new Golden(
                    new Control.Offer(1, Lane.RC, ByteBuffer.allocate(0), 7), "05 01000000 02 0000 0700000000000000"),
            new Golden(
                    new Control.Commit(1, Lane.SHM, SwitchReason.WIREUP, List.of(), new Control.Join(7, 0xfffe, 9)),
                    "08 01000000 01 00 00 0700000000000000 feff 0900000000000000"));

    @ParameterizedTest
    @FieldSource("GOLDEN")
    void zerosInPlaceOfTheSharingFieldsSayNothing(Golden golden) throws Exception {
        assertThat(ControlCodec.decode(parse(golden.hex + "00".repeat(18) + "ffff")))
                .isEqualTo(golden.message);
    }

    @ParameterizedTest
    @FieldSource({"GOLDEN", "SHARING"})
    void matchesItsGoldenBytes(Golden golden) throws Exception {
        assertThat(ControlCodec.encode(golden.message)).isEqualTo(golden.bytes());
        assertThat(ControlCodec.decode(golden.bytes())).isEqualTo(golden.message);
    }

    @ParameterizedTest
    @FieldSource("GOLDEN")
    void ignoresAddedFieldsButRefusesMissingOnes(Golden golden) throws Exception {
        assertThat(ControlCodec.decode(parse(golden.hex + "ffff"))).isEqualTo(golden.message);
        for (int length = 0; length < golden.bytes().length; length++) {
            byte[] cut = Arrays.copyOf(golden.bytes(), length);
            assertThatThrownBy(() -> ControlCodec.decode(cut)).isInstanceOf(ProtocolException.class);
        }
    }

    @Test
    void codesKeepTheirNumbers() {
        assertThat(Stream.of(Reason.values()).map(Reason::label))
                .startsWith(
                        "other",
                        "not_allowed",
                        "no_library",
                        "no_device",
                        "other_host",
                        "port_down",
                        "memlock",
                        "setup",
                        "timeout",
                        "completion",
                        "device_error",
                        "moved",
                        "protocol");
        assertThat(Stream.of(SwitchReason.values()).map(SwitchReason::label))
                .startsWith("wireup", "failover", "recovery", "request");
    }

    @Test
    void toleratesWhatALaterReleaseMayAdd() throws Exception {
        assertThat(ControlCodec.decode(parse("63 0102"))).isNull();
        assertThat(ControlCodec.decode(parse("04 01 02 09 00")))
                .isEqualTo(new Control.Presence(true, List.of(Lane.TCP), null));
        assertThat(ControlCodec.decode(parse("07 01000000 63 0000"))).isEqualTo(new Control.Down(1, Reason.OTHER, ""));
    }

    @Test
    void aPeersTextCannotForgeALogLine() throws Exception {
        assertThat(ControlCodec.decode(parse("03 0300 0a1b41"))).isEqualTo(new Control.Abort("\\u000a\\u001bA"));
    }

    @Test
    void theLongestMessageFitsInAControlFrame() throws Exception {
        List<Refusal> refusals = Stream.of(Lane.SHM, Lane.RC, Lane.SRD, Lane.TCP)
                .map(lane -> new Refusal(lane, Reason.SETUP, "z".repeat(5000)))
                .toList();

        byte[] bytes = ControlCodec.encode(new Control.Commit(1, Lane.TCP, SwitchReason.WIREUP, refusals, null));

        assertThat(bytes.length).isLessThanOrEqualTo(ControlSocket.MAX_CONTROL_BYTES);
        assertThat(((Control.Commit) ControlCodec.decode(bytes)).refusals()).hasSize(4);
    }

    @Test
    void damagedMessagesAreDecodedOrRefusedAndNothingElse() {
        SplittableRandom random = new SplittableRandom(1);
        int refused = 0;
        for (int round = 0; round < 50_000; round++) {
            List<Golden> from = random.nextInt(4) == 0 ? SHARING : GOLDEN;
            byte[] bytes = from.get(random.nextInt(from.size())).bytes();
            bytes = Arrays.copyOf(bytes, bytes.length + random.nextInt(3));
            for (int changes = 1 + random.nextInt(3); changes > 0; changes--) {
                bytes[random.nextInt(bytes.length)] = (byte) random.nextInt(random.nextBoolean() ? 12 : 256);
            }
            try {
                ControlCodec.decode(bytes);
            } catch (ProtocolException e) {
                refused++;
            }
        }
        assertThat(refused).isBetween(5_000, 45_000);
    }

    private static byte[] parse(String hex) {
        return HexFormat.of().parseHex(hex.replace(" ", ""));
    }
}
