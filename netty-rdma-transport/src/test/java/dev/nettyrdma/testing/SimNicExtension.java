package dev.nettyrdma.testing;

import org.junit.jupiter.api.extension.AfterEachCallback;
import org.junit.jupiter.api.extension.BeforeEachCallback;
import org.junit.jupiter.api.extension.ExtensionContext;

/** Resets the {@link SimNic} before and after each test, and fails a test that leaves violations behind. */
public final class SimNicExtension implements BeforeEachCallback, AfterEachCallback {
    @Override
    public void beforeEach(ExtensionContext context) {
        SimNic.reset();
    }

    @Override
    public void afterEach(ExtensionContext context) {
        try {
            SimNic.assertNoViolations();
        } finally {
            SimNic.reset();
        }
    }
}
