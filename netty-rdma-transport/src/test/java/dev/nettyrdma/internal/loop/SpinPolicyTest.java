package dev.nettyrdma.internal.loop;

import static org.assertj.core.api.Assertions.assertThat;

import org.junit.jupiter.api.Test;

class SpinPolicyTest {
    private final SpinPolicy policy = new SpinPolicy(50);

    /** Returns how many of the waits spun. */
    private int spinsIn(int waits, boolean hit) {
        int spins = 0;
        for (int i = 0; i < waits; i++) {
            if (policy.nextSpinNs() == 0) {
                continue;
            }
            spins++;
            if (hit) {
                policy.onHit(0);
            } else {
                policy.onMiss();
            }
        }
        return spins;
    }

    @Test
    void aPauseOfThePeerDoesNotStopTheSpinning() {
        assertThat(spinsIn(2, false) + spinsIn(100, true) + spinsIn(2, false)).isEqualTo(104);
        assertThat(policy.nextSpinNs()).isEqualTo(50);
    }

    @Test
    void aLuckySpinAmongRandomArrivalsDoesNotBringSpinningBack() {
        spinsIn(1000, false);
        policy.onHit(0);
        policy.onHit(40_000);
        policy.onHit(40_000);

        assertThat(spinsIn(1280, false)).isLessThanOrEqualTo(11);
    }

    @Test
    void spinsInVainBecomeOneIn128AndReturnWhenOnePays() {
        spinsIn(1000, false);
        assertThat(spinsIn(1280, false)).isEqualTo(10);
        spinsIn(128, true);
        assertThat(spinsIn(100, true)).isEqualTo(100);
    }
}
