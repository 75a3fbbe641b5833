package dev.nettyrdma.internal.stream;

import static org.assertj.core.api.Assertions.assertThat;

import dev.nettyrdma.internal.memory.BufferBudget;
import java.net.ProtocolException;
import java.util.ArrayList;
import java.util.List;
import org.junit.jupiter.api.Test;

class ReceiveWindowTest {
    private static final int KIB = 1024;
    private static final int MIB = 1 << 20;
    private static final long SECOND_NS = 1_000_000_000;

    private BufferBudget budget = new BufferBudget(1024 * MIB);
    private long nowNs;

    @Test
    void growsWhileTheReaderKeepsUpAndNotOtherwise() throws Exception {
        ReceiveWindow fast = open();
        ReceiveWindow slow = open();
        assertThat(credit(fast)).isEqualTo(128 * KIB);

        stream(fast, 1000);
        stream(slow, 2 * SECOND_NS);

        assertThat(credit(fast)).isEqualTo(2 * MIB);
        assertThat(credit(slow)).isEqualTo(128 * KIB);
    }

    @Test
    void aFixedWindowIgnoresTheBudgetAndTheReader() throws Exception {
        budget = new BufferBudget(0);
        ReceiveWindow window = new ReceiveWindow(budget);
        window.configure(300_000, true, false);

        stream(window, 1000);

        assertThat(credit(window)).isEqualTo(300_000);
    }

    @Test
    void aPeerWithoutASendBufferGetsTheWholeWindowAtOnce() {
        ReceiveWindow window = new ReceiveWindow(budget);
        window.configure(2 * MIB, false, true);

        assertThat(credit(window)).isEqualTo(2 * MIB);
    }

    @Test
    void idleWindowsLeaveANewcomerRoomToGrowAndToClose() throws Exception {
        budget = new BufferBudget(80 * MIB);
        for (int i = 0; i < 100; i++) {
            stream(open(), 1000);
        }
        ReceiveWindow busy = open();
        ReceiveWindow paused = open();

        stream(busy, 1000);
        fill(paused);
        paused.onRequest(4 * MIB);

        assertThat(credit(busy)).isGreaterThan(32 * KIB);
        assertThat(paused.limitOffset()).isEqualTo(4 * MIB);
    }

    @Test
    void thousandsOfClosingPeersStayNearTheBudgetAndGiveItAllBack() throws Exception {
        budget = new BufferBudget(80 * MIB);
        List<ReceiveWindow> windows = new ArrayList<>();
        for (int i = 0; i < 5000; i++) {
            windows.add(open());
            windows.getLast().onRequest(4 * MIB);
            fill(windows.getLast());
        }
        assertThat(budget.usedBytes()).isBetween(70L * MIB, 80L * MIB + 5000 * 4 * KIB);

        for (ReceiveWindow window : windows) {
            window.close();
            window.onDelivered(window.unreadBytes(), nowNs);
        }
        assertThat(budget.usedBytes()).isZero();
    }

    @Test
    void aRequestClaimsNothingUntilTheCreditIsUsedUp() {
        ReceiveWindow window = open();

        window.onRequest(Long.MAX_VALUE);

        assertThat(budget.usedBytes()).isEqualTo(128 * KIB);
    }

    @Test
    void afterAPartialGrantEveryReadIsNewsToThePeer() throws Exception {
        budget = new BufferBudget(8 * MIB);
        ReceiveWindow window = open();
        window.onRequest(4 * MIB);
        while (credit(window) > 0) {
            fill(window);
        }
        long limit = window.advertise();
        assertThat(limit).isLessThan(4 * MIB);

        window.onDelivered(1, nowNs);

        assertThat(window.isUpdateDue()).isTrue();
        assertThat(window.advertise()).isEqualTo(limit + 1);
    }

    @Test
    void aClosedChannelGrantsOnlyWhatAClosingPeerAsksFor() throws Exception {
        budget = new BufferBudget(0);
        ReceiveWindow window = open();
        fill(window);
        window.close();
        window.onDelivered(window.unreadBytes(), nowNs);
        assertThat(credit(window)).isZero();

        window.onRequest(4 * MIB);

        assertThat(window.limitOffset()).isEqualTo(4 * MIB);
        assertThat(budget.usedBytes()).isZero();
    }

    private ReceiveWindow open() {
        ReceiveWindow window = new ReceiveWindow(budget);
        window.configure(2 * MIB, false, false);
        return window;
    }

    private void stream(ReceiveWindow window, long nsPerWindow) throws ProtocolException {
        for (int i = 0; i < 16; i++) {
            fill(window);
            nowNs += nsPerWindow;
            window.onDelivered(window.unreadBytes(), nowNs);
        }
    }

    private static void fill(ReceiveWindow window) throws ProtocolException {
        window.onArrived((int) credit(window));
    }

    private static long credit(ReceiveWindow window) {
        return window.limitOffset() - window.arrivedOffset();
    }
}
